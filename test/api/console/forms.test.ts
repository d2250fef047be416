import { expect, test } from '@jest/globals';
import { z } from 'zod';
import { fieldOf, textsOf, valueOf } from '../../../api/console/app/forms/schema.js';

function filled(schema, typed) {
  const controls = Object.entries(typed).map(
    ([path, text]) => [JSON.stringify(path.split('.')), text] as const,
  );
  return valueOf(fieldOf(z.toJSONSchema(schema, { io: 'input' }) as any, ['v']), new Map(controls));
}

test.each([
  ['text that looks like JSON stays text', z.string(), '{"a": 1}', '{"a": 1}'],
  ['a number is a number', z.number(), '0', 0],
  ['a number may start with zeros', z.number(), '-007.50', -7.5],
  ['a number may start with its point', z.number(), '.5', 0.5],
  ['false is an answer', z.boolean(), 'false', false],
  ['a choice keeps its type', z.union([z.literal(1), z.literal('1')]), '"1"', '1'],
  ['a list of text is one a line, as typed on any system', z.array(z.string()), ' a\r\n\r\nb\n', ['a', 'b']],
  ['a blank list is empty', z.array(z.string()), '', []],
  ['a blank that may be null is null', z.string().nullable(), '', null],
  ['a list of objects is JSON', z.array(z.object({ a: z.int() })), '[{"a":1}]', [{ a: 1 }]],
  ['where anything goes, words need no quotes', z.unknown(), 'it was paid', 'it was paid'],
])('%s', (_rule, schema, text, value) => {
  expect(filled(schema, { v: text })).toEqual(value);
});

test('blank optional fields and groups are left out, so that defaults apply', () => {
  const schema = z.object({
    city: z.string(),
    nights: z.int().default(2),
    billing: z.object({ street: z.string() }).optional(),
    room: z.object({ beds: z.int(), view: z.boolean().optional() }),
  });
  expect(filled(schema, { 'v.city': 'Oslo', 'v.nights': ' ', 'v.room.beds': '1' })).toStrictEqual({
    city: 'Oslo',
    room: { beds: 1 },
  });
});

test('a form that opens on a value gives that value back', () => {
  const schema = z.object({
    note: z.string(),
    count: z.int(),
    gift: z.boolean(),
    stops: z.array(z.string()),
    extra: z.unknown(),
    room: z.object({ beds: z.int(), view: z.string().nullable() }),
  });
  const value = {
    note: '{ "a"',
    count: 0,
    gift: false,
    stops: ['a', 'b'],
    extra: '7',
    room: { beds: 1, view: null },
  };
  const field = fieldOf(z.toJSONSchema(schema) as any, ['v']);
  expect(valueOf(field, new Map(textsOf(field, value)))).toEqual(value);
});

test('broken JSON is refused with the name of its field, and is never sent as text', () => {
  expect(() => filled(z.object({ extra: z.unknown() }), { 'v.extra': '{"a":' })).toThrow(
    /^extra: Not valid JSON/,
  );
});

test.each([
  [z.number(), '12345678901234567890'],
  [z.unknown(), '12345678901234567890'],
  [z.unknown(), '{"id": 12345678901234567890}'],
])('a number that would be rounded is refused (%#)', (schema, v) => {
  expect(() => filled(schema, { v })).toThrow(/^v: The number 12345678901234567890 cannot be kept exactly/);
});
