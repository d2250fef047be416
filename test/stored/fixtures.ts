import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import pg from 'pg';
import { ROOT } from '../../scripts/mirror.js';

const FIXTURES = join(ROOT, 'test/stored/fixtures');

export const { version: THIS_RELEASE } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

/** A folder for each release. Once it is out, its folder never changes. */
export const releases = () => (existsSync(FIXTURES) ? readdirSync(FIXTURES) : []);

/** Those that cover every table, and hold exports and users' own histories. */
export const fullReleases = () => releases().filter((release) => release !== '0.1.0');

export const fixturePath = (release, name) => join(FIXTURES, release, `${name}.gz`);

export const readFixture = (release, name) => gunzipSync(readFileSync(fixturePath(release, name)));

export const readJson = (release, name) => JSON.parse(readFixture(release, name).toString());

/** Into the store that this test run is on. */
export async function restore(release, url) {
  if (url.startsWith('file:'))
    return writeFileSync(url.replace('file:', ''), readFixture(release, 'sqlite.db'));
  const client = new pg.Client(url);
  await client.connect();
  await client.query(readFixture(release, 'postgres.sql').toString()).finally(() => client.end());
}
