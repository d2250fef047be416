import { closeEndedSessions } from '../../activities/browser/places.js';
import type { Feature } from './feature.js';

export const browser: Feature = {
  chores: ({ store }) => [
    { name: 'Closing Browser Sessions', everyMs: 2000, run: () => closeEndedSessions(store) },
  ],
};
