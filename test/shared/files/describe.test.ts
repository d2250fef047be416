import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { checkUpload, describeFile } from '../../../shared/files/describe-file.js';
import { fileTokens } from '../../../shared/files/file-parts.js';
import { cleanName } from '../../../shared/files/file.js';
import { decodeText } from '../../../shared/files/text-file.js';
import { GIF, pdf, png, PNG } from './samples.js';

const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const webp = (format, rest) => Buffer.concat([Buffer.from(`RIFF\0\0\0\0WEBP${format}\0\0\0\0`), hex(rest)]);
const JPEG = hex('ffd8 ffe1 0006 ffc0 0000 ff ffc2 0011 08 01e0 0280 03');

test.each([
  [PNG, { mediaType: 'image/png', width: 1, height: 1 }],
  [GIF, { mediaType: 'image/gif', width: 1, height: 1 }],
  [JPEG, { mediaType: 'image/jpeg', width: 640, height: 480 }],
  [webp('VP8X', '00000000 7f0200 df0100'), { mediaType: 'image/webp', width: 640, height: 480 }],
  [webp('VP8 ', '000000 9d012a 8002 e001'), { mediaType: 'image/webp', width: 640, height: 480 }],
  [webp('VP8L', '2f 7fc27700'), { mediaType: 'image/webp', width: 640, height: 480 }],
  [pdf('a', { pages: 3 }), { mediaType: 'application/pdf', pages: 3 }],
  [pdf('a', { pages: 7, packed: true }), { mediaType: 'application/pdf', pages: 7 }],
  [Buffer.from('<svg onload="x()"/>'), { mediaType: 'text/plain' }],
  [Buffer.from('A PDF starts with %PDF-1.7'), { mediaType: 'text/plain' }],
  [PNG.subarray(0, 12), { mediaType: 'application/octet-stream' }],
])('the bytes say what a file is, whatever its name: %#', (bytes, facts) => {
  expect(describeFile(bytes, 'photo.jpg')).toMatchObject({ ...facts, size: bytes.length });
});

test('no damage to a file makes reading it throw', () => {
  const whole = [PNG, GIF, JPEG, webp('VP8L', '2f7fc27700'), pdf('a', { packed: true })];
  fc.assert(
    fc.property(fc.constantFrom(...whole), fc.nat(90), fc.uint8Array(), (bytes, kept, rest) => {
      expect(describeFile(Buffer.concat([bytes.subarray(0, kept), rest])).id).toHaveLength(64);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('text reads the same however it was saved', () => {
  const utf16 = Buffer.from('\uFEFFcafé\r\n😀', 'utf16le');
  const saved = [Buffer.from('café\n😀'), Buffer.from('\uFEFFcafé\r😀'), utf16, Buffer.from(utf16).swap16()];
  expect(saved.map((bytes) => decodeText(bytes))).toEqual(Array(4).fill('café\n😀'));
});

test('an empty upload is refused', () => {
  expect(() => checkUpload(describeFile(Buffer.alloc(0), 'a'))).toThrow('"a" is empty');
});

test.each([
  ['C:\\fakepath\\scan.pdf', 'scan.pdf'],
  ['../../notes.txt', 'notes.txt'],
  ['re\u0301sume\u0301.pdf', 'résumé.pdf'],
  ['Screenshot 9.41\u202fAM\r\n.png', 'Screenshot 9.41 AM .png'],
  ['a\u202Efdp.txt\ud800', 'afdp.txt'],
  [`${'x'.repeat(5000)}.csv`, `${'x'.repeat(179)}….csv`],
  ['..', undefined],
])('a name is cleaned, and stays so: %#', (given, name) => {
  expect([cleanName(given), cleanName(cleanName(given))]).toEqual([name, name]);
});

test('tokens go by pictures, pages and text, and not by bytes', () => {
  const files = [png('a', { size: 3e6 }), readFileSync('docs/images/console.png'), pdf('a', { pages: 10 })];
  const tokens = [...files, Buffer.alloc(4000, 'a')].map((bytes) => fileTokens(describeFile(bytes)));
  expect(tokens).toEqual([1500, 1500, 20_000, 1000]);
});
