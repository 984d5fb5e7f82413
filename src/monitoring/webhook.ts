import { unescape as percentDecode } from 'node:querystring';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';

const TIMEOUT_MS = 5000;
/** Slack takes one message a second. */
const GAP_MS = 1000;
const ATTEMPTS = 3;
const MAX_WAITING = 200;
const ALERTS_PER_POST = 10;
/** Ten of these stay under Slack's 40,000 characters. */
const LONGEST_ALERT = 3000;
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

/** Posts alerts in the background, in order, as Slack's incoming webhooks take them. */
export class Webhook {
  /** Alerts that never arrived, because the receiver failed or too many were waiting. */
  lost = 0;
  private url: string | undefined;
  private readonly log: Logger;
  private readonly waiting: string[] = [];
  private readonly stopping = new AbortController();
  private sending = false;

  constructor(url: string | undefined, log: Logger) {
    this.url = url;
    this.log = log;
  }

  /** Waiting alerts go to the new URL too. */
  redirect(url: string | undefined): void {
    this.url = url;
  }

  post(alerts: string[]): void {
    if (this.url === undefined) return;
    this.waiting.push(...alerts.map(escapeForSlack));
    this.lost += this.waiting.splice(0, Math.max(0, this.waiting.length - MAX_WAITING)).length;
    if (!this.sending) void this.sendWaiting();
  }

  stop(): void {
    this.stopping.abort();
  }

  private async sendWaiting(): Promise<void> {
    this.sending = true;
    while (this.waiting.length > 0 && !this.stopping.signal.aborted) {
      await this.deliver(this.waiting.splice(0, ALERTS_PER_POST));
    }
    this.sending = false;
  }

  private async deliver(alerts: string[]): Promise<void> {
    for (let attempt = 1; this.url !== undefined; attempt++) {
      const failure = await send(this.url, alerts.join('\n\n'), this.stopping.signal);
      if (this.stopping.signal.aborted) return;
      const givesUp = failure !== undefined && (!failure.passing || attempt === ATTEMPTS);
      if (givesUp) {
        this.lost += alerts.length;
        this.log.warn(`The alert webhook did not take a message: ${failure.reason}.`);
      }
      await sleep(GAP_MS * attempt, undefined, { ref: false });
      if (failure === undefined || givesUp) return;
    }
  }
}

/** Gives the failure, if any, in words that do not hold the URL. */
async function send(
  address: string,
  text: string,
  stopping: AbortSignal,
): Promise<{ reason: string; passing: boolean } | undefined> {
  const request = new AbortController();
  const abort = (): void => request.abort();
  const timer = setTimeout(abort, TIMEOUT_MS);
  stopping.addEventListener('abort', abort);
  try {
    const url = new URL(address);
    const headers = new Headers({ 'content-type': 'application/json' });
    if (url.username || url.password) {
      const login = Buffer.from(percentDecode(`${url.username}:${url.password}`));
      headers.set('authorization', `Basic ${login.toString('base64')}`);
      url.username = '';
      url.password = '';
    }
    // With markup off, a `*`, `_` or backtick in a key's name stays text.
    const body = JSON.stringify({ text, mrkdwn: false, unfurl_links: false, unfurl_media: false });
    const response = await fetch(url, { method: 'POST', headers, body, redirect: 'manual', signal: request.signal });
    await response.body?.cancel();
    const { ok, status } = response;
    return ok ? undefined : { reason: `status ${status}`, passing: status === 429 || status >= 500 };
  } catch (error) {
    // A request that timed out may have arrived, so sending it again could post it twice.
    if (request.signal.aborted) return { reason: `no answer in ${TIMEOUT_MS / 1000} seconds`, passing: false };
    return { reason: (error as { cause?: { code?: string } }).cause?.code ?? 'the request failed', passing: true };
  } finally {
    clearTimeout(timer);
    stopping.removeEventListener('abort', abort);
  }
}

/** These three make Slack's links and mentions, such as `<!channel>`. */
function escapeForSlack(text: string): string {
  const escaped = text.replace(/[&<>]/g, (character) => ENTITIES[character]);
  return escaped.length <= LONGEST_ALERT ? escaped : `${escaped.slice(0, LONGEST_ALERT).replace(/&\w*$/, '')}…`;
}
