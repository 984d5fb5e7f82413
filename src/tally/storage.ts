import { type PackedTable, type Span, TABLES } from './bucket.js';

/** Smaller arrays cost more to detach than they hold. */
const WORTH_RELEASING_BYTES = 2048;

function tableArrays(table: PackedTable): ArrayBufferView[] {
  return [table.heads, table.names, table.counts, table.clients.entries, table.commands.entries];
}

function exactArrays({ slotOps, slotBytes, commands }: Span): ArrayBufferView[] {
  return [slotOps.dense, slotOps.outliers, slotBytes.dense, slotBytes.outliers, commands.counts];
}

export function tableBytes(table: PackedTable): number {
  const { heads, names, counts, clients, commands } = table;
  let bytes = heads.byteLength + names.byteLength + counts.byteLength;
  for (const label of clients.labels) bytes += label.length;
  return bytes + clients.entries.byteLength + commands.entries.byteLength;
}

/** The size of a span's tables, which can be trimmed. */
export function rankedBytes(span: Span): number {
  return TABLES.reduce((bytes, name) => bytes + tableBytes(span[name]), 0);
}

export function spanBytes(span: Span): number {
  return exactArrays(span).reduce((bytes, array) => bytes + array.byteLength, rankedBytes(span));
}

/**
 * V8 lets 64 MB of old, dead buffers pile up before it collects them. Transferring one hands its memory to a new
 * object, which the next minor collection frees.
 */
function release(arrays: ArrayBufferView[]): void {
  const transfer = arrays
    .filter(({ byteLength, buffer }) => byteLength >= WORTH_RELEASING_BYTES && byteLength === buffer.byteLength)
    .map(({ buffer }) => buffer as ArrayBuffer);
  if (transfer.length > 0) structuredClone(transfer, { transfer });
}

export function releaseTable(table: PackedTable): void {
  release(tableArrays(table));
}

export function releaseSpan(span: Span): void {
  const arrays = exactArrays(span);
  for (const name of TABLES) if (span[name].size > 0) arrays.push(...tableArrays(span[name]));
  release(arrays);
}
