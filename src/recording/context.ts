import type { Topology } from '../topology/topology.js';
import { BlockKind, frameBlock } from './block.js';
import type { CaptureSettings } from './settings.js';

/** What a reader needs besides the ops. It opens each file, and is written again whenever it changes. */
export interface RecordingContext {
  capture: CaptureSettings;
  /** Absent until the proxy has reached its upstream. */
  topology?: Topology;
}

export interface RecordingEnd {
  /** The name of the file in which the recording goes on. */
  next?: string;
}

function jsonBlock(kind: BlockKind, content: object): Buffer {
  const now = Date.now();
  return frameBlock({ kind, firstMs: now, lastMs: now }, Buffer.from(JSON.stringify(content)));
}

export function contextBlock({ capture: { values, match, sample }, topology }: RecordingContext): Buffer {
  return jsonBlock(BlockKind.Context, { capture: { values, match, sample }, topology });
}

/** Marks a clean end. A file without it was cut short. */
export function endBlock(end: RecordingEnd = {}): Buffer {
  return jsonBlock(BlockKind.End, end);
}
