import type { Duplex } from 'node:stream';
import type { LanguageModel } from 'ai';
import { z } from 'zod';
import { aModel } from '../../shared/agents/resolve-agent.js';
import { millisecondsUpTo, type Duration } from '../../shared/duration.js';
import { aFunction } from '../../shared/schemas/checks.js';
import { ToolError } from '../../shared/tools/tool.js';
import { NetworkPolicy, type Network } from '../reader/index.js';

const MIB = 2 ** 20;

export const Output = z.enum(['markdown', 'links', 'scrape', 'screenshot']);
export type Output = z.infer<typeof Output>;

export interface BrowserOptions {
  network: Network;
  /** A running Chromium's DevTools endpoint, `http(s):` or `ws(s):`. It is never stored. Default: launch one. */
  cdpUrl?: string;
  /** The Chromium to launch. Default: the one on `PATH`. */
  launch?: { path?: string; args?: readonly string[] };
  /** What may be read of a page. Default: everything. */
  outputs?: readonly Output[];
  /** Authorizes structured extraction, which the Run is charged for. */
  extractionModel?: LanguageModel;
  limits?: {
    /** For one pass or Browser Session. Default 200. */
    maxActions?: number;
    /** For one pass or Browser Session, waits included. Default 1 hour. */
    maxDuration?: Duration;
    /** Default 20 s. */
    actionTimeout?: Duration;
    /** Default 2 MiB. */
    maxResultBytes?: number;
  };
  /** How `PublicWeb` finds a host's addresses. Default: the system's resolver. */
  resolve?: (host: string) => Promise<string[]>;
  /** How `PublicWeb` connects to an address that it has checked. Default: TCP. */
  dial?: (address: string, port: number) => Promise<Duplex>;
}

export const BrowserSettings = z
  .strictObject({
    network: NetworkPolicy,
    cdpUrl: z.url({ protocol: /^(http|ws)s?$/ }).optional(),
    launch: z.strictObject({ path: z.string().optional(), args: z.array(z.string()).optional() }).optional(),
    outputs: z.array(Output).default(Output.options),
    extractionModel: aModel.optional(),
    limits: z
      .strictObject({
        maxActions: z.int().positive().default(200),
        maxDuration: millisecondsUpTo('21 days').default(3_600_000),
        actionTimeout: millisecondsUpTo('10 minutes').default(20_000),
        maxResultBytes: z
          .int()
          .min(256)
          .max(5 * MIB)
          .default(2 * MIB),
      })
      .prefault({}),
    resolve: aFunction<NonNullable<BrowserOptions['resolve']>>().optional(),
    dial: aFunction<NonNullable<BrowserOptions['dial']>>().optional(),
  })
  .refine(({ cdpUrl, launch }) => !(cdpUrl && launch), 'Give `cdpUrl` or `launch`, not both')
  .refine(({ cdpUrl, network }) => !(cdpUrl && network.mode === 'PublicWeb'), {
    path: ['network'],
    message:
      'PublicWeb is unsupported over `cdpUrl`: that browser makes its own connections. Use ExactHosts, or `launch`',
  });
export type BrowserSettings = z.output<typeof BrowserSettings>;

export function requireOutput({ outputs }: BrowserSettings, output: Output): void {
  if (!outputs.includes(output)) throw new ToolError(`This browser does not allow the output "${output}"`);
}

export interface CrawlOptions {
  /** Pages tried, failed ones included. Default 20. */
  maxPages?: number;
  /** Links followed from the first page. Default 2. */
  maxDepth?: number;
  /** Of Markdown, in all. Default 2 MiB. */
  maxBytes?: number;
  /** Default 2 minutes. */
  deadline?: Duration;
}

export const CrawlLimits = z.strictObject({
  maxPages: z.int().positive().max(10_000).default(20),
  maxDepth: z.int().min(0).default(2),
  maxBytes: z
    .int()
    .positive()
    .default(2 * MIB),
  deadline: millisecondsUpTo('1 day').default(120_000),
});
export type CrawlLimits = z.output<typeof CrawlLimits>;
