import { allocateCounts, type PackedBreakdown } from './bucket.js';
import { largest } from './largest.js';
import { NO_ROW, scatter } from './name-index.js';

export const NO_LABEL = -1;
const MAX_LABELS = 16_384;
const MAX_FURTHER = 8192;
const CELL_BITS = 14;
/** A packed breakdown has room for each row's first label and this many more. */
const PACKED_FURTHER = 2048;

const ROW = 0;
const LABEL = 1;
const OPS = 2;
const ENTRY_FIELDS = 3;

export const NO_BREAKDOWN: PackedBreakdown = { labels: [], entries: new Uint32Array(0) };

/** Calls `visit` for every entry. */
export function eachShare(packed: PackedBreakdown, visit: (row: number, label: string, ops: number) => void): void {
  const { entries, labels } = packed;
  for (let at = 0; at < entries.length; at += ENTRY_FIELDS) {
    visit(entries[at + ROW], labels[entries[at + LABEL]], entries[at + OPS]);
  }
}

/** Splits each row's ops by a label, such as the client. When crowded it forgets the smallest shares. */
export class Breakdown {
  private readonly labels: string[] = [];
  private readonly labelIds = new Map<string, number>();
  /** Label and ops. Most rows only ever see one label, which is counted without a search. */
  private readonly first: Float64Array;
  private readonly further = new Float64Array(MAX_FURTHER * ENTRY_FIELDS);
  private furtherCount = 0;
  private readonly cells = new Uint16Array(2 ** CELL_BITS);

  constructor(rows: number) {
    this.first = new Float64Array(rows * 2);
  }

  get labelCount(): number {
    return this.labels.length;
  }

  /** The text's number until `forgetLabels`, or `NO_LABEL` if there are too many. */
  label(text: string): number {
    const known = this.labelIds.get(text);
    if (known !== undefined) return known;
    if (this.labels.length === MAX_LABELS) return NO_LABEL;
    this.labelIds.set(text, this.labels.length);
    return this.labels.push(text) - 1;
  }

  add(row: number, label: number, ops: number): void {
    const { first } = this;
    if (label === NO_LABEL) return;
    if (first[2 * row + 1] === 0) first[2 * row] = label;
    if (first[2 * row] === label) first[2 * row + 1] += ops;
    else this.addFurther(row, label, ops);
  }

  /** Adds the entries of those rows that `targets` maps to a row here. */
  absorb({ entries, labels }: PackedBreakdown, targets: Int32Array): void {
    const ids: (number | undefined)[] = new Array(labels.length);
    for (let at = 0; at < entries.length; at += ENTRY_FIELDS) {
      const row = targets[entries[at + ROW]];
      if (row === NO_ROW) continue;
      const label = entries[at + LABEL];
      const id = ids[label] ?? this.label(labels[label]);
      ids[label] = id;
      this.add(row, id, entries[at + OPS]);
    }
  }

  /** `rows` are packed in their order; `targets` is the inverse. No share is above `mostOps`. */
  pack(rows: Int32Array, targets: Int32Array, mostOps: number): PackedBreakdown {
    if (this.labels.length === 0) return NO_BREAKDOWN;
    const { first, further } = this;
    const kept = largest(this.furtherCount, PACKED_FURTHER, (entry) =>
      targets[further[entry * ENTRY_FIELDS + ROW]] === NO_ROW ? 0 : further[entry * ENTRY_FIELDS + OPS],
    );
    let count = kept.length;
    for (let at = 0; at < rows.length; at++) if (first[2 * rows[at] + 1] > 0) count++;
    const entries = allocateCounts(count * ENTRY_FIELDS, mostOps);
    const labels: string[] = [];
    const packedIds: (number | undefined)[] = new Array(this.labels.length);
    let used = 0;
    const put = (row: number, label: number, ops: number): void => {
      const id = packedIds[label] ?? labels.push(this.labels[label]) - 1;
      packedIds[label] = id;
      entries[used++] = targets[row];
      entries[used++] = id;
      entries[used++] = ops;
    };
    for (let at = 0; at < rows.length; at++) {
      const row = rows[at];
      if (first[2 * row + 1] > 0) put(row, first[2 * row], first[2 * row + 1]);
    }
    for (const entry of kept) {
      const at = entry * ENTRY_FIELDS;
      put(further[at + ROW], further[at + LABEL], further[at + OPS]);
    }
    return { labels, entries };
  }

  clear(rows: number): void {
    if (this.labels.length === 0) return;
    this.first.fill(0, 0, 2 * rows);
    this.clearFurther();
  }

  /** Only while no row has a share. */
  forgetLabels(): void {
    this.labels.length = 0;
    this.labelIds.clear();
  }

  private clearFurther(): void {
    if (this.furtherCount > 0) this.cells.fill(0);
    this.furtherCount = 0;
  }

  private addFurther(row: number, label: number, ops: number): void {
    const { cells, further } = this;
    if (this.furtherCount === MAX_FURTHER) this.dropSmallest();
    let cell = scatter(row * MAX_LABELS + label) >>> (32 - CELL_BITS);
    for (; cells[cell] !== 0; cell = (cell + 1) & (cells.length - 1)) {
      const at = (cells[cell] - 1) * ENTRY_FIELDS;
      if (further[at + ROW] !== row || further[at + LABEL] !== label) continue;
      further[at + OPS] += ops;
      return;
    }
    const at = this.furtherCount++ * ENTRY_FIELDS;
    cells[cell] = this.furtherCount;
    further[at + ROW] = row;
    further[at + LABEL] = label;
    further[at + OPS] = ops;
  }

  private dropSmallest(): void {
    const { further } = this;
    const kept = largest(MAX_FURTHER, PACKED_FURTHER, (entry) => further[entry * ENTRY_FIELDS + OPS]);
    this.clearFurther();
    // In ascending order, an entry only moves to a place that has been read.
    for (const entry of Uint16Array.from(kept).sort()) {
      const at = entry * ENTRY_FIELDS;
      this.addFurther(further[at + ROW], further[at + LABEL], further[at + OPS]);
    }
  }
}
