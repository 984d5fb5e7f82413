// Run as a process of its own, with the port to listen on and that of Redis.
import { connect, createServer } from 'node:net';

const [port, redisPort] = process.argv.slice(2).map(Number);

createServer({ noDelay: true }, (client) => {
  const redis = connect({ port: redisPort, host: '127.0.0.1', noDelay: true });
  client.on('error', () => redis.destroy());
  redis.on('error', () => client.destroy());
  client.pipe(redis).pipe(client);
}).listen(port, '127.0.0.1');
