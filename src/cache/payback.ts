// When caching a key is worth what it costs. Time is passed in, so that offline analysis can apply the same policy.

const WINDOW_MS = 1000;
/** A fill costs Redis two commands, so a fill that is followed by fewer hits was a loss. */
const HITS_TO_BREAK_EVEN = 2;
const INVALIDATIONS_BEFORE_JUDGING = 20;
const FREE_ADMISSIONS = 500;
const READS_TO_EARN_ADMISSION = 4;
const SEEN_CELLS = 1 << 18;

/** Leaves one key alone for a second whenever it is written too often for the cache to pay. */
export class WriteBackOff {
  private windowEnd = 0;
  private pausedUntil = Number.NEGATIVE_INFINITY;
  private hits = 0;
  private invalidations = 0;

  isPaused(nowMs: number): boolean {
    return nowMs < this.pausedUntil;
  }

  noteHits(hits: number): void {
    this.hits += hits;
  }

  noteInvalidation(nowMs: number): void {
    if (nowMs >= this.windowEnd) {
      this.windowEnd = nowMs + WINDOW_MS;
      this.hits = 0;
      this.invalidations = 0;
    }
    this.invalidations++;
    if (this.invalidations >= INVALIDATIONS_BEFORE_JUDGING && this.hits < this.invalidations * HITS_TO_BREAK_EVEN) {
      this.pausedUntil = nowMs + WINDOW_MS;
    }
  }
}

/** Keeps a wide rule from doubling the cost of cold keys: past a budget per second, a new key must be read repeatedly. */
export class Admission {
  private readonly seen = new Uint8Array(SEEN_CELLS);
  private windowEnd = 0;
  private admitted = 0;

  admits(keyHash: number, nowMs: number): boolean {
    if (nowMs >= this.windowEnd) {
      if (this.admitted >= FREE_ADMISSIONS) this.seen.fill(0);
      this.windowEnd = nowMs + WINDOW_MS;
      this.admitted = 0;
    }
    const cell = keyHash & (SEEN_CELLS - 1);
    if (this.admitted >= FREE_ADMISSIONS && ++this.seen[cell] < READS_TO_EARN_ADMISSION) return false;
    this.seen[cell] = 0;
    this.admitted++;
    return true;
  }
}
