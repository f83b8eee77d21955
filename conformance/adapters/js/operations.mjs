// The protocol's operations, in terms of the implementation in this folder.
import { canonical, cidFromBytes, cidFromText } from './cid.mjs'
import * as layouts from './layout.mjs'
import { detect, Store } from './store.mjs'

// The arguments are for ../wrong, which swaps in mistakes.
export function operations ({ Layout = layouts.Layout, parse = cidFromText } = {}) {
  const open = ({ dir, layout }) => new Store(dir, new Layout(layout))
  return {
    hello: () => ({ name: 'JavaScript example', profiles: ['flatfs', 'dasl', 'casl', 'additions', 'detection'] }),

    path: ({ layout, cid, bytes }) => ({
      path: new Layout(layout).path(bytes ? cidFromBytes(Buffer.from(bytes, 'hex')) : parse(cid))
    }),

    shard: ({ shard, name }) => ({ folder: new Layout({ shard }).folder(name) }),

    sharding: ({ text }) => ({ shard: layouts.readSharding(text).shard }),

    detect: ({ dir }) => ({ layout: detect(dir) }),

    write (request) {
      const store = open(request)
      store.create()
      for (const { cid, data } of request.blocks) store.put(parse(cid), Buffer.from(data, 'base64'))
    },

    read: request => ({ data: request.cids.map(cid => open(request).get(parse(cid))?.toString('base64') ?? null) }),

    list: request => ({ cids: open(request).list().map(canonical) })
  }
}
