import { type Op, TtlEffect } from './op.js';

const EXPIRY_OPTIONS = ['ex', 'px', 'exat', 'pxat'].map((word) => Buffer.from(word));
const KEEP_TTL = Buffer.from('keepttl');
const PERSIST = Buffer.from('persist');
const NO_TTL = Buffer.from('0');

function fromOptions(op: Op, firstOption: number, otherwise: TtlEffect): TtlEffect {
  for (let arg = firstOption; arg < op.argCount; arg++) {
    for (const option of EXPIRY_OPTIONS) if (op.argIs(arg, option)) return TtlEffect.Sets;
    if (op.argIs(arg, KEEP_TTL)) return TtlEffect.None;
    if (op.argIs(arg, PERSIST)) return TtlEffect.Clears;
  }
  return otherwise;
}

const EFFECTS = new Map<string, (op: Op) => TtlEffect>([
  ['set', (op) => fromOptions(op, 3, TtlEffect.Clears)],
  ['getex', (op) => fromOptions(op, 2, TtlEffect.None)],
  ['msetex', (op) => fromOptions(op, 2 + 2 * op.keyCount, TtlEffect.Clears)],
  ['restore', (op) => (op.argIs(2, NO_TTL) ? TtlEffect.Clears : TtlEffect.Sets)],
  ...['setex', 'psetex', 'expire', 'pexpire', 'expireat', 'pexpireat'].map(
    (name) => [name, (): TtlEffect => TtlEffect.Sets] as const,
  ),
  ...['setnx', 'getset', 'mset', 'msetnx', 'persist'].map((name) => [name, (): TtlEffect => TtlEffect.Clears] as const),
]);

/** What a write does to its keys' TTLs, as far as the request shows. */
export function ttlEffectOf(op: Op): TtlEffect {
  return EFFECTS.get(op.command.name)?.(op) ?? TtlEffect.None;
}
