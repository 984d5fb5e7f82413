import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

/** Polls until `check` gives a truthy value, and returns it. A check that throws is tried again. */
export async function eventually<T>(what: string, check: () => T | Promise<T>, timeoutMs = 20_000): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  let cause: unknown;
  do {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    await sleep(15);
  } while (Date.now() < deadline);
  throw new Error(`timed out waiting for ${what}`, { cause });
}
