import type { ThreadEvent } from './events.js';

/** An event as HTTP replies carry it. Images are for the model; the log keeps them. */
export const withoutImages = (event: ThreadEvent): ThreadEvent =>
  'images' in event && 'callId' in event && event.images.length > 0 ? { ...event, images: [] } : event;
