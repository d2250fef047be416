/** Fields that some servers need or use, and that others refuse. A request means the same without them. */
const OPTIONAL_FIELDS = ['stream_options', 'reasoning_content', 'reasoning_details', 'reasoning'];
const REFUSAL =
  /unsupported|not supported|not permitted|not allowed|extra_forbidden|unknown|unrecogni[sz]ed|unexpected/i;

/** When a server refuses an optional field by name, sends the request again without it, and leaves it out from then on. */
export function withoutRefusedFields(send: typeof fetch): typeof fetch {
  const refused = new Set<string>();
  return async (url, init) => {
    for (;;) {
      const body = without(refused, init?.body as string);
      const response = await send(url, { ...init, body });
      if (response.status !== 400 && response.status !== 422) return response;
      const complaint = await response.clone().text();
      const field = OPTIONAL_FIELDS.find(
        (name) => new RegExp(`\\b${name}\\b`).test(complaint) && without([name], body).length < body.length,
      );
      if (field === undefined || !REFUSAL.test(complaint)) return response;
      refused.add(field);
    }
  };
}

function without(fields: Iterable<string>, body: string): string {
  const names = [...fields];
  if (names.length === 0) return body;
  const request = JSON.parse(body) as { messages: object[] };
  for (const name of names) {
    for (const holder of name === 'stream_options' ? [request] : request.messages)
      Reflect.deleteProperty(holder, name);
  }
  return JSON.stringify(request);
}
