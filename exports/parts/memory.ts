export { memoryNotes } from '../../activities/memory/memory-notes.js';
export { memoryTools, openMemory } from '../../activities/memory/memory-tools.js';
export type { MemoryDocument, MemoryHit } from '../../shared/memory/documents.js';
export type { MemoryHandle } from '../../shared/memory/handle.js';
export { defineMemory, type Memory } from '../../shared/memory/memory.js';
export type { RememberingView } from '../../shared/memory/remembering.js';
export { defineProcessor, type ProcessorContext } from '../../shared/processors/processor.js';
