import type { LargeKeys } from './large-keys.js';
import { Path, type RequestQueue } from './request.js';

/** The most requests routed at once, and so the most that one client can have away. */
export const MAX_BATCH = 1024;
const MAX_LARGE_READS = 32;

/** The make-up of the requests at the front of a queue. Reused. */
export class Batch {
  size = 0;
  /** Counts a folded request as all the reads that it stands for. */
  ops = 0;
  /** The requests at the front that may leave home, and how many of their ops have a remedy. */
  leadingReads = 0;
  leadingRemedies = 0;
  /** The same for the reads at the back. */
  trailingReads = 0;
  trailingRemedies = 0;

  get isAllReads(): boolean {
    return this.leadingReads === this.size;
  }

  /** The batch ends before a request that must wait for home to be idle. */
  survey(queue: RequestQueue, largeKeys: LargeKeys): this {
    let size = 0;
    let ops = 0;
    let reads = 0;
    let remedies = 0;
    let large = 0;
    this.leadingReads = -1;
    for (let request = queue.head; request !== null && ops < MAX_BATCH; request = request.next) {
      if (request.path > Path.Home) {
        if (request.path === Path.Remedy && largeKeys.has(request) && ++large > MAX_LARGE_READS) break;
        if (request.path === Path.Remedy) remedies += request.times;
        reads++;
      } else if (request.path === Path.IdleHome) {
        break;
      } else {
        if (this.leadingReads < 0) this.setLeading(reads, remedies);
        reads = 0;
        remedies = 0;
      }
      size++;
      ops += request.times;
    }
    if (this.leadingReads < 0) this.setLeading(reads, remedies);
    this.size = size;
    this.ops = ops;
    this.trailingReads = reads;
    this.trailingRemedies = remedies;
    return this;
  }

  private setLeading(reads: number, remedies: number): void {
    this.leadingReads = reads;
    this.leadingRemedies = remedies;
  }
}
