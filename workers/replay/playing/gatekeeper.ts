// The hooks that decide about a call. A replay asks them in order to compare their answers: the recorded decision is
// the one that it acts on.
import { attemptOf, type Attempt } from '../../../activities/attempt/attempt.js';
import { guardResult } from '../../../activities/tools/guard-result.js';
import type { ResolvedTool } from '../../../shared/agents/resolve-tool.js';
import type { Authorize } from '../../../shared/config/config.js';
import { messageOf } from '../../../shared/errors.js';
import type { ToolContext } from '../../../shared/tools/tool.js';
import type { Match } from '../comparing/call-matcher.js';
import { compareGate, compareGuard, isAsReturned, type Gate } from '../comparing/compare-gates.js';
import type { ReplaySettings } from '../comparing/options.js';
import type { Recording } from '../recording/read-export.js';
import type { ReplayDifference } from '../report/types.js';
import { NO_SERVICES, originalOf } from './stand-ins.js';

export interface GateContext {
  /** Today's. */
  authorize?: Authorize;
  settings: ReplaySettings;
  /** Why some hooks could not be asked, for the report. */
  unasked: Set<string>;
}

/** A hook's context, in which whatever the replay lacks calls `onLack` as it is used. */
function watched(ctx: ToolContext, isPrincipalKnown: boolean, onLack: (what: string) => never): ToolContext {
  const services = new Proxy(NO_SERVICES, {
    // `await` looks for `then`, and makes no use of the value.
    get: (_, key) => (key === 'then' ? undefined : onLack('`ctx.services`, which only live reads build')),
  });
  const lacksRights = () => onLack('roles or claims that the export lacks');
  const rights = { roles: { get: lacksRights }, claims: { get: lacksRights } };
  return {
    ...ctx,
    services: ctx.services === NO_SERVICES ? services : ctx.services,
    principal: isPrincipalKnown ? ctx.principal : Object.defineProperties({ id: ctx.principal.id }, rights),
    host: () => onLack("the deployment's database"),
  };
}

export class Gatekeeper {
  private readonly asked = new Map<string, { gate: Gate; attempt: Attempt }>();

  constructor(
    private readonly recording: Recording,
    private readonly context: GateContext,
  ) {}

  /** Stands in for `authorize`, where the gate gives each call's parsed input. */
  readonly authorize: Authorize = async (call, ctx) => {
    const attempt = attemptOf(ctx);
    const tool = originalOf((await attempt.tools()).get(call.tool)!);
    const gate = this.asked.get(ctx.callId)?.gate ?? (await this.gateOf(tool, call, ctx));
    this.asked.set(ctx.callId, { attempt, gate });
    // Such a tool really runs, so it has no recorded refusal to get. Any other goes on to be compared.
    return tool.selfContained ? (gate.allowed ?? true) : true;
  };

  /** What today's hooks would have done otherwise with a recorded call. */
  async differenceIn(match: Match): Promise<ReplayDifference | undefined> {
    const { gate, attempt } = this.asked.get(match.call.id)!;
    return compareGate(match, gate) ?? this.guardDifference(match, attempt);
  }

  private isIgnored(path: string): boolean {
    return this.context.settings.ignore.includes(path);
  }

  private async gateOf(
    { approval }: ResolvedTool,
    call: Parameters<Authorize>[0],
    ctx: ToolContext,
  ): Promise<Gate> {
    const { authorize } = this.context;
    const gate: Gate = { role: approval?.role };
    let asking: 'authorization' | 'approval' = 'authorization';
    try {
      if (!this.isIgnored('authorize'))
        gate.allowed = await this.ask('`authorize`', ctx, async (own) =>
          authorize ? ((await authorize(call, own)) ?? false) : true,
        );
      const isRefused = gate.allowed !== undefined && gate.allowed !== true;
      if (isRefused || this.isIgnored('approval')) return gate;
      asking = 'approval';
      gate.needsApproval = await this.ask(`The \`approval.when\` of "${call.tool}"`, ctx, async (own) =>
        Boolean(approval?.when ? await approval.when(call.input, own) : approval),
      );
      return gate;
    } catch (error) {
      return { ...gate, threw: { kind: asking, message: messageOf(error) } };
    }
  }

  /** Undefined if the hook used something that the replay lacks, even if it caught the error. */
  private async ask<Answer>(
    name: string,
    ctx: ToolContext,
    hook: (ctx: ToolContext) => Promise<Answer>,
  ): Promise<Answer | undefined> {
    let lacking: string | undefined;
    const own = watched(ctx, this.recording.principals.has(ctx.submissionId), (what) => {
      lacking = what;
      throw new Error(`A replay does not have ${what}`);
    });
    const answer = await hook(own).catch((error: unknown) => {
      if (!lacking) throw error;
      return undefined;
    });
    if (!lacking) return answer;
    this.context.unasked.add(`${name} uses ${lacking}, so its recorded decisions were not checked.`);
    return undefined;
  }

  private async guardDifference(match: Match, attempt: Attempt): Promise<ReplayDifference | undefined> {
    const { recorded, call } = match;
    if (!recorded.result || this.isIgnored('guards.result')) return undefined;
    if (attempt.agent.tools.get(call.name)?.handsTo) return undefined;
    if (!attempt.agent.guards.result) return compareGuard(match, undefined);
    if (!isAsReturned(recorded)) return undefined;
    const draft = { ...recorded.result, contents: this.recording.files };
    return compareGuard(match, (await guardResult({ attempt, call }, draft)).guard);
  }
}
