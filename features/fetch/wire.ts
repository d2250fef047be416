import { duplexPair, type Duplex } from 'node:stream';

/** The two ends of a connection within this process. Breaking either breaks the other, as on a network. */
export function connectedPair(): [Duplex, Duplex] {
  const [near, far] = duplexPair();
  near.on('close', () => far.destroy());
  far.on('close', () => {
    // What was sent before the break can still be read.
    if (near.readableEnded) near.destroy();
    else near.push(null);
  });
  return [near, far];
}
