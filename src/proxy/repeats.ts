/** Keeps what one request can stand for small beside the limits on batches and buffers. */
const MAX_REPEATS = 63;
const WORD_BYTES = 4;
/** A request's last byte before its CRLF, where names that differ mostly do. */
const TELLTALE_FROM_END = 3;

/** How many exact copies of the request at `start` follow it. */
export function countRepeats(chunk: Buffer, start: number, end: number): number {
  const length = end - start;
  const limit = Math.min(chunk.length, end + MAX_REPEATS * length);
  if (end + length > limit || chunk[end - TELLTALE_FROM_END] !== chunk[end + length - TELLTALE_FROM_END]) return 0;
  const words = new DataView(chunk.buffer, chunk.byteOffset, limit);
  let at = end;
  while (at + WORD_BYTES <= limit && words.getInt32(at, true) === words.getInt32(at - length, true)) at += WORD_BYTES;
  while (at < limit && chunk[at] === chunk[at - length]) at++;
  return Math.floor((at - end) / length);
}
