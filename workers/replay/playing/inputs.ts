import { PerdureError } from '../../../shared/errors.js';
import { LOCAL_CALLER } from '../../../shared/identity.js';
import { toJson } from '../../../shared/json.js';
import { checkAdmission, identify, type Admission } from '../../../shared/submissions/submission.js';
import type { EventOf } from '../../../shared/trace/events.js';
import type { Backend } from '../../../store/backend.js';
import { uploadContent } from '../../../store/files/uploads.js';
import { admissionFrom } from '../../../store/submissions/guarded-admission.js';
import type { Recording } from '../recording/read-export.js';

/** A recorded input, checked as today's config checks a new one. Throws a `PerdureError` if that refuses it. */
export async function admissionOf(
  { store, registry }: Backend,
  recording: Recording,
  input: EventOf<'input'>,
): Promise<Admission> {
  const { tenant, threadId, agent } = recording;
  const { payload, model, elements: attachments, from, submissionId, principalId } = input;
  const principal = recording.principals.get(submissionId ?? '') ?? {
    id: principalId ?? LOCAL_CALLER.principal.id,
  };
  const files = [];
  for (const { id, name, handBack } of input.files ?? []) {
    if (handBack) continue;
    const data = recording.files.get(id);
    if (!data) throw new PerdureError('invalid_input', `The export lacks the file ${JSON.stringify(name)}`);
    files.push({ id: (await uploadContent(store, { tenant, principal }, { name, data })).id, name });
  }
  const body = toJson({ agent, input: payload, model, attachments, files });
  const frontEndTools = recording.frontEndTools.get(submissionId ?? '');
  const request = identify(body, { tenant, principal, threadId, frontEndTools });
  if (!from) return admissionFrom(store, registry, request);
  // The sender's Thread is not replayed, so nothing may lead there.
  const sender = { ...from, submissionId: undefined };
  if (!from.framework) return { ...(await checkAdmission(registry, request)), from: sender };
  return { ...request, from: sender, registrationDigest: '', summary: '' };
}
