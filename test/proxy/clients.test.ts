import { once } from 'node:events';
import { createClient } from 'redis';
import t from 'tap';
import { startProxy } from '../support/heatsink.js';
import { launch } from '../support/process.js';
import { connectRaw } from '../support/raw-client.js';
import { connectClient, startRedis } from '../support/redis.js';
import { eventually } from '../support/wait.js';
import { bulk, request } from '../support/wire.js';

const redis = await startRedis(t);
const proxy = await startProxy(t, redis.url, { args: ['--lane', 'always'] });

t.test('the tally is exact, however reads are merged', async (t) => {
  const value = 'x'.repeat(100);
  await redis.direct.set('celebrity', value);
  const before = (await proxy.report()).totals;
  await Promise.all(
    Array.from({ length: 10 }, async (_, index) => {
      const client = await connectRaw(t, proxy.port, `CLIENT SETNAME ${index < 7 ? 'feed' : 'search'}`);
      for (let batch = 0; batch < 100; batch++) {
        await client.pipeline(...Array(9).fill('GET celebrity'), `GET user:${index * 100 + batch}:profile`);
      }
    }),
  );
  const report = await proxy.report();
  t.equal(report.totals.ops - before.ops, 10_010);
  t.equal(report.totals.replyBytes - before.replyBytes, 9000 * 108 + 1000 * 5 + 10 * 5);
  t.ok(report.totals.redisOps < report.totals.ops, 'some reads were merged');
  t.has(report.keys[0], {
    ...{ key: 'celebrity', db: 0, slot: 12692, ops: 9000, opsError: 0, reads: 9000, writes: 0, misses: 0 },
    ...{ replyBytes: 972_000, maxReplyBytes: 108, cacheHits: 0 },
    clients: [
      { client: 'feed', ops: 6300 },
      { client: 'search', ops: 2700 },
    ],
  });
  t.has(
    report.families.find(({ pattern }) => pattern === 'user:*:profile'),
    { ops: 1000, misses: 1000, replyBytes: 5000 },
  );
  t.has(report.slots[0], { slot: 12692, ops: 9000, replyBytes: 972_000 });
  t.has(report.commands[0], { command: 'get', ops: 10_000 });
});

t.test('each key of a command is counted, under its database', async (t) => {
  const client = await connectRaw(t, proxy.port, 'SELECT 3');
  await client.call('MSET room:1:3 abc short a');
  for (let round = 0; round < 2; round++) await client.call('MGET room:1:3 short absent');
  await client.pipeline('MULTI', 'INCR counted', 'EXEC', ['EVAL', 'return 1', 1, 'scripted'], ['SET', '\xff\\', 1]);
  client.write('GET "in line"\r\n');
  await client.frame();
  const { keys } = await proxy.report('limit=1000&by=bytes');
  const rowOf = async (name) => {
    const url = `http://${proxy.admin}/api/key?db=3&name=${encodeURIComponent(name)}`;
    return keys.find(({ key, db }) => key === name && db === 3) ?? (await (await fetch(url)).json()).row;
  };
  t.has(await rowOf('room:1:3'), { slot: 15965, ops: 3, reads: 2, writes: 1, maxReplyBytes: bulk('abc').length });
  t.has(await rowOf('short'), { ops: 3, maxReplyBytes: bulk('a').length });
  t.has(await rowOf('absent'), { ops: 2, misses: 2, replyBytes: 10 });
  for (const name of ['counted', 'scripted', '\\xff\\\\', 'in line']) t.has(await rowOf(name), { ops: 1 }, name);
});

t.test('a RESP3 subscriber still has its replies attributed', async (t) => {
  await redis.direct.set('mixed', 'value');
  const client = await connectRaw(t, proxy.port, 'HELLO 3', 'SUBSCRIBE news');
  for (let round = 0; round < 50; round++) {
    await redis.direct.publish('news', 'x'.repeat(500));
    client.send('GET mixed');
    await client.frames(2);
  }
  const { keys } = await proxy.report();
  t.has(
    keys.find(({ key }) => key === 'mixed'),
    { ops: 50, replyBytes: 50 * bulk('value').length },
  );
});

for (const protocol of [2, 3]) {
  t.test(`ioredis in RESP${protocol}`, async (t) => {
    const [client, other] = [0, 1].map(() => connectClient(t, proxy.port, { protocol, db: protocol + 5 }));
    const binary = Buffer.from([0, 255, 13, 10]);
    await client.set(binary, binary);
    t.same(await Promise.all([client.getBuffer(binary), other.getBuffer(binary)]), [binary, binary]);
    t.same(await client.multi().hset('hash', 'a', '1').hgetall('hash').exec(), [
      [null, 1],
      [null, { a: '1' }],
    ]);
    t.equal(await client.eval('return ARGV[1]', 0, 'scripted'), 'scripted');
    await t.rejects(client.get('hash'), /WRONGTYPE/);
    const popped = other.blpop('jobs', 0);
    await client.rpush('jobs', 'job');
    t.same(await popped, ['jobs', 'job']);
    await other.subscribe('channel');
    const message = once(other, 'message');
    await client.publish('channel', 'hello');
    t.same(await message, ['channel', 'hello']);
  });

  t.test(`node-redis in RESP${protocol}`, async (t) => {
    const clientSideCache = protocol === 3 ? {} : undefined;
    const socket = { host: '127.0.0.1', port: proxy.port };
    const client = await createClient({ socket, RESP: protocol, clientSideCache }).connect();
    t.teardown(() => client.destroy());
    const key = `node-redis:${protocol}`;
    t.same(await client.multi().set(key, '1').incr(key).exec(), ['OK', 2]);
    t.same(await Promise.all([client.get(key), client.mGet([key, 'absent'])]), ['2', ['2', null]]);
    await redis.direct.set(key, 'changed');
    t.ok(await eventually('the new value', async () => (await client.get(key)) === 'changed'));
  });
}

t.test('redis-cli', async (t) => {
  const cli = (args, input = '') => launch('redis-cli', ['-p', proxy.port, ...args], { input }).exited;
  const sets = Array.from({ length: 5 }, (_, index) => `SET piped:${index} ${index}`);
  t.match(await cli(['--pipe'], request(...sets)), { status: 0, stdout: /errors: 0, replies: 5/ });
  t.match(await cli(['--pipe'], `${sets.join('\r\n')}\r\n`), { status: 0, stdout: /errors: 0, replies: 5/ });
  t.has(await cli(['GET', 'piped:4']), { status: 0, stdout: '4\n' });
  t.has(await cli(['-3'], 'GET piped:1\nGET piped:2\nGET piped:3\n'), { status: 0, stdout: '1\n2\n3\n' });
});

t.test('MONITOR streams', async (t) => {
  const watcher = await connectRaw(t, proxy.port, 'MONITOR');
  await redis.direct.set('monitored', '1');
  t.ok(await eventually('the command to be shown', () => watcher.unread.includes('"set" "monitored" "1"')));
});
