import type { Migration } from './migrate.js';

const PASSAGE = `tenant text not null, namespace text not null, document_id text not null,
  revision integer not null, start_byte integer not null, end_byte integer not null`;

const FULL_TEXT = {
  sqlite: [
    `create table memory_passages (id integer primary key, ${PASSAGE}, terms text not null)`,
    `create virtual table memory_search using fts5(
      terms, content = 'memory_passages', content_rowid = 'id', tokenize = 'ascii')`,
    `create trigger memory_passage_added after insert on memory_passages begin
      insert into memory_search (rowid, terms) values (new.id, new.terms); end`,
    `create trigger memory_passage_removed after delete on memory_passages begin
      insert into memory_search (memory_search, rowid, terms) values ('delete', old.id, old.terms); end`,
  ],
  postgres: [
    `create table memory_passages (
      id bigint generated always as identity primary key, ${PASSAGE}, terms text not null,
      lexemes tsvector generated always as (array_to_tsvector(string_to_array(terms, ' '))) stored)`,
    // Every search reads the whole pending list, so it is kept short.
    `create index memory_search on memory_passages using gin (lexemes) with (gin_pending_list_limit = 256)`,
  ],
};

export const memory: Migration = (engine) => [
  `create table memory_documents (
    tenant text not null, namespace text not null, id text not null, definition text not null,
    scope text not null, revision integer not null, state text not null, updated_at text not null,
    index_profile text not null, index_due_at text not null, index_failures integer not null,
    metadata text not null, content text not null,
    primary key (tenant, namespace, id))`,
  `create index memory_documents_by_time on memory_documents (tenant, namespace, updated_at)`,
  `create index memory_documents_by_profile on memory_documents (definition, index_profile, index_due_at)
    where state = 'active'`,

  `create table memory_receipts (
    tenant text not null, namespace text not null, id text not null, digest text not null,
    document_id text not null, revision integer not null,
    primary key (tenant, namespace, id))`,

  `create table memory_contributions (
    tenant text not null, namespace text not null, document_id text not null, source text not null,
    primary key (tenant, namespace, document_id, source))`,
  `create index memory_contributions_by_source on memory_contributions (tenant, source, namespace)`,

  ...FULL_TEXT[engine],
  `create index memory_passages_by_document on memory_passages (tenant, namespace, document_id)`,

  // Plain types, so that a process without the vector extension can still delete a withdrawn document's rows.
  `create table memory_vectors (
    ${PASSAGE}, scope text not null, profile text not null,
    embedding ${engine === 'sqlite' ? 'blob' : 'real[]'} not null,
    primary key (tenant, namespace, document_id, start_byte))`,

  `create table memory_intents (
    tenant text not null, id text not null, namespace text not null, definition text not null,
    scope text not null, source text not null, source_revision integer not null, target text not null,
    digest text not null, status text not null, workflow_id text not null, step integer not null,
    failures integer not null, conflicts integer not null, unsupported integer not null,
    revision integer, error text, created_at text not null,
    admitted text, proposal text, prepared text,
    primary key (tenant, id))`,
  `create index memory_intents_by_source on memory_intents (tenant, source, namespace)`,
  `create index memory_intents_by_time on memory_intents (tenant, namespace, created_at)`,
  `create index memory_intents_open on memory_intents (id) where admitted is not null`,

  `create table memory_fences (
    tenant text not null, source text not null, namespace text not null, scope text not null,
    through integer not null,
    primary key (tenant, source, namespace, scope))`,

  `create table processor_progress (
    tenant text not null, thread_id text not null, processor text not null, version integer not null,
    done_offset integer not null, wanted_offset integer not null, due_at text not null, lease text,
    failures integer not null, error text, prepared text,
    primary key (tenant, thread_id, processor, version))`,
  `create index processor_progress_due on processor_progress (processor, version, due_at)
    where done_offset < wanted_offset`,
];
