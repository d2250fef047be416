import { QueryClientProvider } from '@tanstack/react-query';
import { createRoot } from 'react-dom/client';
import { queries } from './data/queries.js';
import { App } from './shell/app.js';
import { keepFocusIn } from './shell/keep-focus.js';
import './styles/base.css';
import './styles/controls.css';
import './styles/layout.css';
import './styles/transcript.css';
import './styles/requests.css';
import './styles/timeline.css';
import './styles/overview.css';
import './styles/narrow.css';

// The client makes idempotency keys with it, and browsers withhold it from a page served over plain HTTP.
if (!isSecureContext) crypto.randomUUID = () => crypto.getRandomValues(new Uint32Array(5)).join('-') as never;

const root = document.getElementById('app')!;
keepFocusIn(root);
createRoot(root).render(
  <QueryClientProvider client={queries}>
    <App />
  </QueryClientProvider>,
);
