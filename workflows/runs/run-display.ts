import { setCurrentDetails } from '@temporalio/workflow';
import { codeSpan } from '../../shared/markdown.js';
import type { Mirrored } from '../../shared/runs/protocol.js';

const LINES_SHOWN = 20;
const LABEL_PREVIEW = 48;

const SPEAKERS: Record<string, string> = { input: 'User', model_output: 'Model', effect_result: 'Tool' };

/** Makes a Run read like its conversation in the Temporal Web UI. */
export class RunDisplay {
  private lines: string[] = [];
  private latest = '';
  turn = 1;

  constructor(private firstLabel?: string) {}

  /** What the next Turn is shown as: its number, and the start of what the model is about to read. */
  label(): string {
    const start = [...this.latest].slice(0, LABEL_PREVIEW).join('');
    const label = this.firstLabel ?? `Turn ${this.turn}${start && ` ← ${start}`}`;
    this.firstLabel = undefined;
    return label;
  }

  note({ log = [] }: Mirrored): void {
    for (const { types, preview } of log) {
      if (!preview) continue;
      this.latest = preview;
      this.lines.push(`- **${SPEAKERS[types[0] ?? ''] ?? 'Runtime'}** ${codeSpan(preview)}`);
    }
    this.lines = this.lines.slice(-LINES_SHOWN);
    setCurrentDetails(this.lines.join('\n'));
  }

  waiting(why: string): void {
    this.latest = '';
    setCurrentDetails(`${this.lines.join('\n')}\n\n**${why}**`);
  }
}
