import { useState } from 'react';
import type { MemoryView } from '../../../../features/memory/schemas.js';
import { preview } from '../../../../shared/text.js';
import { client } from '../data/api.js';
import { Form, textIn } from '../ui/actions.js';
import { DialogButton } from '../ui/dialog.js';
import { hrefTo } from '../ui/location.js';
import { Empty, Problem, Time, Tabs } from '../ui/notes.js';
import { PagedTable } from '../ui/lists.js';
import { Value } from '../ui/value.js';
import { Contributors, DocumentView, Editor } from './document.js';
import { useLoaded } from '../data/queries.js';

const linkTo = (name: string, id: string) => <a href={hrefTo('memory', name, id)}>{id}</a>;

/** `time` counts the presses of Recall, so that the same query is asked again. */
interface Recall {
  query?: string;
  time: number;
}

function Hits({ name, query, time }: Required<Recall> & { name: string }) {
  const { data, error } = useLoaded(['recall', name, query, time], () => client.memory(name).recall(query));
  if (!data) return <Problem error={error} />;
  if (data.hits.length === 0) return <Empty>Nothing is recalled.</Empty>;
  return (
    <section className="stack" aria-label="Recalled">
      {data.semantic === 'unavailable' && (
        <Problem error="The semantic index did not answer, so these are full-text hits." />
      )}
      {data.hits.map(({ documentId, start, revision, storeRevision, title, text, by }) => (
        <article key={`${start} ${documentId}`} className="card">
          <p className="muted">
            {title} {linkTo(name, documentId)} · revision {storeRevision ?? revision} ·{' '}
            <Contributors by={by} />
          </p>
          <Value of={text} plain />
        </article>
      ))}
    </section>
  );
}

function Documents({ memory: { name, write, ownStore } }: { memory: MemoryView }) {
  const [{ query, time }, setRecall] = useState<Recall>({ time: 0 });
  const setQuery = (asked?: string) => setRecall({ query: asked, time: time + 1 });
  return (
    <>
      <div className="row">
        <Form className="row grow" act={(data) => setQuery(textIn(data, 'query'))}>
          <input
            className="grow"
            type="search"
            name="query"
            aria-label="Query"
            placeholder="See what an agent would recall"
            onChange={({ target }) => {
              if (!target.value) setQuery(undefined);
            }}
          />
          <button>Recall</button>
        </Form>
        {write && (
          <DialogButton label="New document" title="New document" className="primary" wide>
            {(close) => <Editor memory={name} close={close} />}
          </DialogButton>
        )}
      </div>
      {query ? (
        <Hits name={name} query={query} time={time} />
      ) : ownStore ? (
        <Empty>Its documents are in the application&apos;s own store. Search to see them.</Empty>
      ) : (
        <PagedTable
          queryKey={['documents', name]}
          load={(after?: string) =>
            client
              .memory(name)
              .list({ after, limit: 25 })
              .then(({ documents, next }) => ({ rows: documents, next }))
          }
          empty="This namespace has no documents."
          columns={{
            Document: ({ id }) => linkTo(name, id),
            Text: ({ text }) => preview(text, 160),
            Scope: ({ scope }) => scope,
            Revision: ({ revision }) => revision,
            Updated: ({ updatedAt }) => <Time at={updatedAt} />,
          }}
        />
      )}
    </>
  );
}

export function MemoryPage({ path: [name, id] }: { path: string[] }) {
  const { data, error } = useLoaded(['memories'], client.memories);
  const memories = data?.memories ?? [];
  const memory = memories.find((candidate) => name === undefined || candidate.name === name);
  return (
    <main className="page stack">
      <h1>Memory</h1>
      <Problem error={error} />
      {data && !memory && <Empty>The config has no {name && 'such'} memory that you may use.</Empty>}
      {memory && (
        <>
          <Tabs
            under={['memory']}
            tabs={Object.fromEntries(memories.map((one) => [one.name, one.name]))}
            current={memory.name}
            label="Namespaces"
          />
          <p className="muted">
            {memory.description} Your namespace is <code>{memory.address}</code>, with{' '}
            {memory.ownStore
              ? "the application's own"
              : memory.semantic
                ? 'semantic and full-text'
                : 'full-text'}{' '}
            recall.
          </p>
          {id ? (
            <DocumentView key={memory.name} memory={memory} id={id} />
          ) : (
            <Documents key={memory.name} memory={memory} />
          )}
        </>
      )}
    </main>
  );
}
