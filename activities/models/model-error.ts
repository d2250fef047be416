import type { LanguageModel } from 'ai';
import { ModelError, type ModelErrorKind } from '../../shared/models/model-call.js';
import { clip } from '../../shared/text.js';
import { withoutCredentials } from './credentials.js';
import { causesOf, readFailure, type Failure } from './provider-failure.js';
import { retryAfterMs } from './retry-after.js';

const MAX_MESSAGE_LENGTH = 1000;

const anyOf = (...phrases: string[]) => new RegExp(phrases.join('|'), 'i');

const QUOTA = anyOf(
  'insufficient[_ ](quota|balance|credits?|funds)',
  'exceeded[_ ](your )?current[_ ]quota',
  'billing[_ ](hard[_ ]limit|not[_ ]active|error)',
  'credit balance is too low',
  '(out of|all available) credits',
  '(spending|monthly) limit',
  'budget has been exceeded',
);
const OVERFLOW = anyOf(
  'context[_ ](length|window|size|limit)',
  '(prompt|input) (is )?too long',
  'maximum prompt length',
  'input token count.{0,40}exceeds',
  'reduce the length of the (messages|prompt)',
  'exceeded model token limit',
  'longer than the maximum model length',
  'tokens \\+ `?max_new_tokens',
  'request_too_large',
);
const AUTH = anyOf(
  'authentication',
  'unauthori[sz]ed',
  'unauthenticated',
  'permission[_ ](error|denied)',
  '(invalid|incorrect)[_ ](x-)?api[_ -]key',
  'api[_ ]key[_ ](not valid|invalid|is missing|expired)',
);
const BAD_REQUEST = /invalid_(request|prompt|argument|image)|bad_?request|not_found|content_(policy|filter)/i;
/** The SDK's own refusals, made before anything is sent. */
const UNSENDABLE =
  /^AI_(Invalid(Prompt|Argument|MessageRole|DataContent)|MissingToolResults|Unsupported|NoSuch)/;

/** Whatever a call threw, as an error that says whether to ask again and is safe to record. */
export async function toModelError(error: unknown, model: LanguageModel): Promise<ModelError> {
  const safe = async (text: string) => clip(await withoutCredentials(text, model), MAX_MESSAGE_LENGTH);
  // By name, because a config file may be loaded with its own copy of the class. The SDK wraps what a stream throws.
  const own = causesOf(error).find((cause) => (cause as Error).name === 'ModelError') as
    ModelError | undefined;
  if (own) return new ModelError(own.kind, await safe(own.message), own.retryAfterMs);

  const failure = readFailure(error);
  const wait = retryAfterMs(failure.headers, failure.evidence);
  const kind = kindOf(failure, wait !== undefined);
  return new ModelError(kind, await safe(failure.message), kind === 'transient' ? wait : undefined);
}

function kindOf({ name, status, evidence }: Failure, namesWait: boolean): ModelErrorKind {
  if (/^AI_Load(APIKey|Setting)/.test(name)) return 'auth';
  if (UNSENDABLE.test(name)) return 'bad_request';
  if (status === 402 || /insufficient_quota/.test(evidence)) return 'quota';
  // Gemini words its per-minute limit as a spent quota, but says when to come back.
  if (QUOTA.test(evidence) && !(status === 429 && namesWait)) return 'quota';
  if (status === 401 || status === 403 || status === 407) return 'auth';
  if (status === 429 || (/rate[_ ]limit/i.test(evidence) && status === undefined)) return 'transient';
  // Some servers report an overflow as a 500.
  if (status === 413 || OVERFLOW.test(evidence)) return 'context_overflow';
  if (status !== undefined && (status >= 500 || [408, 409, 425, 498, 499].includes(status)))
    return 'transient';
  if (AUTH.test(evidence)) return 'auth';
  return status !== undefined || BAD_REQUEST.test(evidence) ? 'bad_request' : 'transient';
}
