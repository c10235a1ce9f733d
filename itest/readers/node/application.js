// Usage: application.js keyv|cachified REDIS_URL write|read KEY...
import { cachified } from "@epic-web/cachified";
import KeyvRedis, { createClient } from "@keyv/redis";
import { redisCacheAdapter } from "cachified-redis-adapter";
import Keyv from "keyv";

const [library, url, action, ...keys] = process.argv.slice(2);
const ttl = 600_000;
const client = await createClient({ url }).connect();

const keyv = new Keyv(new KeyvRedis(client), { namespace: undefined, useKeyPrefix: false, throwOnErrors: true });
const cache = redisCacheAdapter(client);
const libraries = {
  keyv: {
    write: (key, value) => keyv.set(key, value, ttl),
    read: async (key) => {
      const value = await keyv.get(key);
      return value === undefined ? "miss" : value;
    },
  },
  cachified: {
    write: (key, value) => cachified({ key, cache, ttl, getFreshValue: () => value }),
    read: (key) => cachified({ key, cache, ttl, getFreshValue: () => "miss" }),
  },
};

const shop = { id: 1, name: "tea", avgPrice: 1.5, updateTime: new Date("2029-05-06T07:08:09.123Z") };
for (const key of keys) {
  console.log(JSON.stringify(await libraries[library][action](key, shop)));
}
await client.close();
