// An adapter over Helia's blockstore-fs. Run `npm ci` in this folder first.
import { FsBlockstore } from 'blockstore-fs'
import { NextToLast } from 'blockstore-fs/sharding'
import { bases, CID } from 'multiformats/basics'
import { buffer } from 'node:stream/consumers'
import { serve } from '../js/serve.mjs'

const anyBase = Object.values(bases).map(base => base.decoder).reduce((all, next) => all.or(next))

const refusal = (errorClass, message) => Object.assign(new Error(message), { errorClass })

function parse (text, hex) {
  try {
    if (hex) return CID.decode(Buffer.from(hex, 'hex'))
    return CID.parse(text, text.startsWith('Q') ? undefined : anyBase)
  } catch (error) {
    throw refusal('invalid-cid', error.message)
  }
}

function strategy (shard, options) {
  const [rule, length] = shard.split('/')
  if (rule !== 'next-to-last') throw refusal('unsupported', `blockstore-fs has no ${rule} rule`)
  return new NextToLast({ prefixLength: Number(length), ...options })
}

async function open ({ dir, layout }) {
  const store = new FsBlockstore(dir, layout && { shardingStrategy: strategy(layout.shard) })
  await store.open()
  return store
}

await serve({
  hello: () => ({ name: 'blockstore-fs 4.0.1', profiles: ['flatfs'] }),

  path ({ layout, cid, bytes }) {
    const { dir, file } = strategy(layout.shard).encode(parse(cid, bytes))
    return { path: `${dir}/${file}` }
  },

  // The strategy takes only CIDs, so the name goes in through its encoder.
  shard ({ shard, name }) {
    const base = { encoder: { encode: () => name } }
    return { folder: strategy(shard, { base }).encode({ multihash: {} }).dir }
  },

  async write (request) {
    const store = await open(request)
    for (const { cid, data } of request.blocks) await store.put(parse(cid), Buffer.from(data, 'base64'))
    await store.close()
  },

  async read (request) {
    const store = await open(request)
    const data = []
    for (const cid of request.cids.map(text => parse(text))) {
      data.push(await store.has(cid) ? (await buffer(store.get(cid))).toString('base64') : null)
    }
    return { data }
  },

  async list (request) {
    const cids = []
    for await (const { cid } of (await open(request)).getAll()) cids.push(cid.toString())
    return { cids }
  }
})
