import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { Alerts } from '../../src/monitoring/alerts.js';
import { memoryLog } from '../support/log.js';
import { freePort } from '../support/ports.js';
import { eventually } from '../support/wait.js';

const SECRET = 'T000/B000/s3cret';
t.jobs = 4;

function hotKey(subject) {
  const command = `heatsink cache add '${subject}'`;
  return {
    kind: 'hot-key',
    subject,
    severity: 'critical',
    summary: `${subject} is hot.`,
    remedy: 'Cache it.',
    command,
  };
}

/** `answer` gives a status, or nothing to leave the request hanging. */
async function startReceiver(t, answer) {
  const posts = [];
  const server = createServer(async (request, response) => {
    posts.push({ path: request.url, headers: request.headers, ...JSON.parse(await text(request)) });
    const status = answer(posts.length);
    if (status) response.writeHead(status, { location: '/elsewhere' }).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.teardown(() => server.close().closeAllConnections());
  return { posts, url: `http://127.0.0.1:${server.address().port}/${SECRET}` };
}

function startAlerts(t, webhook) {
  const { log, lines } = memoryLog();
  const started = [];
  const alerts = new Alerts({ settings: { webhook }, log, source: 'web-3:6380', onStart: (one) => started.push(one) });
  t.teardown(() => alerts.stop());
  return { alerts, lines, started };
}

t.test('a finding that hovers at its threshold starts once and ends once', async (t) => {
  const { posts, url } = await startReceiver(t, () => 200);
  const { alerts, lines, started } = startAlerts(t, url);
  for (let second = 0; second <= 200; second++) {
    alerts.update(second <= 120 && second % 20 === 0 ? [hotKey('celebrity')] : [], second * 1000);
  }
  t.match(lines, { length: 2, 0: { alert: 'started', subject: 'celebrity' }, 1: { alert: 'ended' } });
  t.same(started, [hotKey('celebrity')]);
  await eventually('both posts', () => posts.length === 2);
  t.same(
    posts.map((post) => post.text),
    [
      "Heatsink on web-3:6380, critical: celebrity is hot.\nCache it.\nheatsink cache add 'celebrity'",
      'Heatsink on web-3:6380, resolved: hot-key celebrity has ended after 2m.',
    ],
  );
  alerts.update([hotKey('celebrity')], 300_000);
  t.equal(started.length, 2, 'and may start again later');
});

t.test("names stay text in Slack's markup", async (t) => {
  const { posts, url } = await startReceiver(t, () => 200);
  const { alerts } = startAlerts(t, url.replace('//', '//bot:p%40ss@'));
  alerts.update([hotKey('<!channel> <http://x|y> *a* & "b"'), hotKey('&'.repeat(50_000))]);
  const [post] = await eventually('the post', () => posts.length > 0 && posts);
  t.match(post, { mrkdwn: false, text: '&lt;!channel&gt; &lt;http://x|y&gt; *a* &amp; "b" is hot.' });
  t.notMatch(post.text, /[<>]/);
  t.match(post.text, /&amp;…$/, 'a long name is cut between entities');
  t.equal(post.headers.authorization, `Basic ${btoa('bot:p@ss')}`);
});

t.test('a passing failure is retried; a refusal or a redirect is counted and logged without the URL', async (t) => {
  const { posts, url } = await startReceiver(t, (count) => [503, 200, 302][count - 1]);
  const { alerts, lines } = startAlerts(t, url);
  alerts.update([hotKey('a')]);
  alerts.update([hotKey('b')]);
  await eventually('the loss', () => alerts.lostPosts === 1);
  t.match(posts, { length: 3, 0: { text: 'a is hot' }, 1: { text: 'a is hot' }, 2: { text: 'b is hot' } });
  t.match(lines.at(-1).msg, 'status 302');
  t.notMatch(JSON.stringify(lines), 's3cret');
});

t.test('a webhook that is down is logged without the URL', async (t) => {
  const { alerts, lines } = startAlerts(t, `http://127.0.0.1:${await freePort()}/${SECRET}`);
  alerts.update([hotKey('a')]);
  await eventually('the loss', () => alerts.lostPosts === 1);
  t.equal(lines.at(-1).msg, 'The alert webhook did not take a message: ECONNREFUSED.');
});

t.test('a webhook that hangs holds one request and a bounded queue, and logging goes on', async (t) => {
  const { posts, url } = await startReceiver(t, () => undefined);
  const { alerts, started } = startAlerts(t, url);
  for (let index = 0; index < 500; index++) alerts.update([hotKey(`key:${index}`)], index * 60_000);
  t.equal(started.length, 500);
  t.equal(alerts.lostPosts, 999 - 1 - 200);
  t.ok(await eventually('the first post', () => posts.length === 1));
});
