import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { ROOT } from '../../scripts/mirror.js';

const FIXTURES = join(ROOT, 'test/stored/fixtures');

export const { version: THIS_RELEASE } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

/** A folder for each release. Once it is out, its folder never changes. */
export const releases = () => (existsSync(FIXTURES) ? readdirSync(FIXTURES) : []);

export const fixturePath = (release, name) => join(FIXTURES, release, `${name}.gz`);

export const readFixture = (release, name) => gunzipSync(readFileSync(fixturePath(release, name)));
