import { request } from '../support/wire.js';
import { MALFORMED, type Step } from './streams.js';

const raw = (bytes: string, awaited = 0): Step => ({ chunks: [bytes], awaited });
/** One write, then a wait for one reply per command. */
const ask = (...commands: (string | string[])[]) => raw(request(...commands), commands.length);
const tell = (...commands: string[]) => raw(request(...commands));

const READ = ask('GET shared:a');
/** Enough for the connection to be using a lane or the cache, where those are on. */
const SETTLE = [READ, READ, READ, READ];
const AFTERWARDS = [ask('SET k after'), ask('GET k'), READ, ask('HGETALL shared:hash'), tell('QUIT')];

const MIDDLES: Record<string, Step[]> = {
  'a confirmation per channel': [raw(request('SUBSCRIBE a a a', 'UNSUBSCRIBE', 'GET shared:a'), 5)],
  'unsubscribing from nothing': [ask('UNSUBSCRIBE', 'PUNSUBSCRIBE', 'SUNSUBSCRIBE', 'GET k')],
  'a refused subscription': [ask('SUBSCRIBE', 'GET k')],
  'commands while subscribed': [ask('PSUBSCRIBE p*'), READ, ask('PING'), ask('PUNSUBSCRIBE p*')],
  'RESET while subscribed': [ask('SUBSCRIBE a'), ask('RESET')],
  'SUBSCRIBE in a transaction': [
    ask('MULTI', 'SUBSCRIBE a b c', 'GET k', 'EXEC'),
    tell('GET shared:a'),
    tell('UNSUBSCRIBE a b c'),
  ],
  'HELLO in a transaction': [ask('MULTI', 'HGETALL shared:hash', 'HELLO 3', 'HGETALL shared:hash', 'EXEC')],
  'SELECT in a transaction': [ask('MULTI', 'SELECT 1', 'EXEC'), READ, READ],
  'SELECT in a discarded transaction': [ask('MULTI', 'SELECT 1', 'DISCARD'), READ, READ],
  'SELECT in a script': [ask(['EVAL', 'return redis.call("select", 1)', '0']), READ, READ],
  'a read and PING in a transaction': [ask('MULTI'), READ, ask('PING'), ask('EXEC')],
  'nested and stray transaction commands': [ask('EXEC', 'DISCARD', 'MULTI', 'MULTI', 'WATCH k'), READ, ask('EXEC')],
  'a malformed EXEC or DISCARD': [ask('MULTI'), ask('DISCARD now'), READ, ask('EXEC now'), READ, ask('DISCARD')],
  'a read behind a blocked pop': [tell('BLPOP empty 0.02'), raw(request('GET shared:a'), 2)],
  'replies turned off': [tell('CLIENT REPLY OFF'), tell('GET shared:a'), tell('INCR k'), ask('CLIENT REPLY ON')],
  'a skip used up by a blank line': [tell('CLIENT REPLY SKIP'), raw('\r\n'), READ],
  'REPLCONF ACK, which gets no reply': [tell('REPLCONF ACK 0'), READ],
  'inline commands and empty requests': [raw('PING\r\n\r\n*0\r\nGET shared:a\n*-5\r\n  \t \r\n', 2), raw('\r\n'), READ],
  'inline quoting': [raw(`SET k "a\\x41\\n\\q"\r\nGET k\r\nSET k 'it\\'s'\r\nGET k\r\nGET sha"red:a"\r\n`, 5)],
  'a request sent byte by byte': [{ chunks: [...request('MGET shared:a k', 'GET shared:a')], awaited: 2 }],
  'a line of 60 KB': [raw(`SET k ${'v'.repeat(60_000)}\r\n`, 1), ask('STRLEN k')],
  'an empty command name and an empty key': [ask(['GET', ''], ['GET', '']), ask([''])],
  '20,000 arguments': [ask(['MGET', ...Array.from({ length: 20_000 }, (_, index) => `k${index % 50}`)])],
  'a deeply nested reply': [ask(['EVAL', 'local a = {1} for i = 1, 900 do a = {a} end return a', '0'])],
  'its own tracking': [ask('CLIENT TRACKING ON'), ask('GET k'), ask('GET k'), ask('SET k own')],
  'a handshake in one write': [
    ask('HELLO 3 AUTH app secret', 'CLIENT SETINFO LIB-NAME x', 'CLIENT SETNAME n', 'SELECT 1', 'INFO cluster', 'NOPE'),
    ask('CLIENT GETNAME', 'ACL WHOAMI'),
  ],
  'a handshake with a wrong password': [
    ask('HELLO 3 AUTH app wrong SETNAME n', 'CLIENT SETINFO LIB-NAME x', 'SELECT 99'),
    ...SETTLE,
    ask('CLIENT GETNAME', 'ACL WHOAMI'),
  ],
};

/** The server closes at the last byte of each. */
const ENDINGS: Record<string, Step[]> = {
  ...Object.fromEntries(MALFORMED.map((bytes) => [JSON.stringify(bytes), [raw(request('GET shared:a') + bytes)]])),
  'an HTTP request': [raw('POST / HTTP/1.1\r\n')],
  'QUIT in a transaction': [ask('MULTI'), tell('QUIT')],
  'commands after QUIT': [tell('GET shared:a', 'QUIT', 'GET shared:a')],
  'a line past 64 KB': [raw('v'.repeat(64 * 1024 + 1))],
  'a count line past 64 KB': [raw('*'.padEnd(64 * 1024 + 1, '1'))],
};

/** Conversations in which a proxy could lose its place. They need the shared data and the user `app`. */
export function dialogues(protocol: number): [name: string, steps: Step[]][] {
  const opening = [ask(`HELLO ${protocol}`, 'DEL k'), ...SETTLE];
  return [
    ...Object.entries(MIDDLES).map(([name, steps]) => [name, [...opening, ...steps, ...AFTERWARDS]]),
    ...Object.entries(protocol === 2 ? ENDINGS : {}).map(([name, steps]) => [name, [...opening, ...steps]]),
  ];
}
