import type { HotKeyRule } from './settings.js';

/** Totals since the rule was added, or since the key was first read under it. */
export interface CacheCounts {
  /** Reads answered by the rule's remedy: the cache, a replica or a copy. */
  hits: number;
  misses: number;
  invalidations: number;
  /** Hits, less the commands that the proxy sent to keep them fresh. */
  savedOps: number;
  savedBytes: number;
}

export interface RuleStatus extends HotKeyRule, CacheCounts {}

export interface CachedKeyStatus extends CacheCounts {
  /** Spelled. */
  key: string;
  /** The `match` of its rule. */
  rule: string;
  /** Why its reads are going to Redis, if they are. */
  reason?: string;
}

export interface CacheStatus {
  rules: RuleStatus[];
  /** The most read keys under a rule. */
  keys: CachedKeyStatus[];
  entries: number;
  bytes: number;
  /** Whatever holds the cache back as a whole, such as a server that refuses tracking. */
  notices: string[];
}
