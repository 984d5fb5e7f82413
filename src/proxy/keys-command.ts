import { encodeCommand } from '../resp/encode.js';
import { isError, itemsOf, type RespValue, textOf } from '../resp/value.js';
import type { Home } from './home.js';

const SCAN_COUNT = 1000;
const MAX_NAME_BYTES_IN_TOTAL = 256 * 1024 * 1024;
/** Roughly what a remembered name weighs beyond its bytes. */
const NAME_OVERHEAD_BYTES = 64;

export const KEYS_REFUSAL: RespValue = { type: '-', text: 'ERR KEYS is refused by this proxy; use SCAN instead' };

/**
 * Sent in place of a refused KEYS when only Redis can give the error its right place and effect, as inside MULTI.
 * Redis quotes the unknown name back.
 */
export const KEYS_STAND_IN: Buffer = encodeCommand(['KEYS is refused by this proxy; use SCAN instead']);

/** Answers KEYS by SCAN on the client's own connection. Null if that connection is lost, or the client is gone. */
export async function keysByScan(home: Home, pattern: Buffer, isWanted: () => boolean): Promise<RespValue | null> {
  const names = new Set<string>();
  let heldBytes = 0;
  let cursor = '0';
  do {
    const command = ['SCAN', cursor, 'MATCH', pattern, 'COUNT', SCAN_COUNT];
    const reply = isWanted() ? await new Promise<RespValue | null>((resolve) => home.ask(command, resolve)) : null;
    if (reply === null || isError(reply)) return reply;
    const [next, found] = itemsOf(reply);
    for (const name of itemsOf(found).map(textOf)) {
      names.add(name);
      heldBytes += name.length + NAME_OVERHEAD_BYTES;
    }
    if (heldBytes > MAX_NAME_BYTES_IN_TOTAL) return { type: '-', text: 'ERR too many keys match; use SCAN instead' };
    cursor = textOf(next);
  } while (cursor !== '0');
  return { type: '*', items: Array.from(names, (text) => ({ type: '$', text })) };
}
