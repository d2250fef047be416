import { ROOT, type ThreadEvent } from '../trace/events.js';

/** An event of a full trace. `offset` is its place in the log of `threadId`. */
export type TraceEvent = ThreadEvent & { threadId: string };

/**
 * A child's trace, from its input on, as the stream of the call that started it. Its `opened` is left out, so
 * every `seq` of its root stream, and every fork from that stream, moves down by one.
 */
export function graft(child: TraceEvent[], stream: string): TraceEvent[] {
  const moved = (name: string) =>
    name.replace(/^root(?:(\/[^/]*@)(\d+))?/, (_all, node?: string, seq?: string) =>
      node === undefined ? stream : `${stream}${node}${Math.max(Number(seq) - 1, 0)}`,
    );
  // A child that was aborted before it began has no input, and so no scope to show.
  if (!child.some((event) => event.stream === ROOT && event.seq > 0)) return [];
  return child.slice(1).map((event) => ({
    ...event,
    stream: moved(event.stream),
    seq: event.stream === ROOT ? event.seq - 1 : event.seq,
    ...('keptFromSeq' in event && {
      keptFromStream: moved(event.keptFromStream),
      keptFromSeq: event.keptFromStream === ROOT ? event.keptFromSeq - 1 : event.keptFromSeq,
    }),
  }));
}

/**
 * Where the parent's own events about a call go in a full trace: beside the child's stream, which must start
 * with the child's input to head a scope. `root/research#0@3` has `root/research.call#0@3`.
 */
export const besideChild = (stream: string): string => stream.replace(/(?:#\d+)?@\d+$/, '.call$&');
