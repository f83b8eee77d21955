// Paths and markers, as in spec/CASL.md and spec/FLATFS.md.
import { attempt, canonical, cidFromKey, cidFromText, fail, toBase32 } from './cid.mjs'

export const shardRules = {
  'next-to-last': (name, n) => name.padStart(n + 1, '_').slice(-n - 1, -1),
  suffix: (name, n) => name.padStart(n, '_').slice(-n),
  prefix: (name, n) => name.padEnd(n, '_').slice(0, n)
}

function parseShard (shard, errorClass) {
  const [, rule, digits] = /^([a-z-]+)\/(\+?\d+)$/.exec(shard) ?? []
  const length = Number(digits)
  if (!Object.hasOwn(shardRules, rule) || length < 1 || length > 255) fail(errorClass, `bad shard function ${shard}`)
  return [rule, length]
}

export function cidFromCanonical (name) {
  const cid = attempt(cidFromText, name)
  if (cid && canonical(cid) === name) return cid
}

export class Layout {
  constructor ({ format, shard, extension = '' }) {
    Object.assign(this, { format, shard, extension })
  }

  name (cid) {
    return this.format === 'casl' ? canonical(cid) : toBase32(cid.multihash).toUpperCase()
  }

  folder (name) {
    const [rule, length] = parseShard(this.shard, 'invalid-shard')
    return shardRules[rule](name, length)
  }

  path (cid) {
    const name = this.name(cid)
    if ((name + this.extension).length > 255) fail('name-too-long', 'the file name is over 255 bytes')
    return `${this.folder(name)}/${name}${this.extension}`
  }

  // cid is the inverse of path, and undefined for a file that is no block.
  cid (folder, file) {
    if (!file.endsWith(this.extension)) return
    const name = file.slice(0, file.length - this.extension.length)
    if (this.folder(name) !== folder) return
    return this.format === 'casl' ? cidFromCanonical(name) : attempt(cidFromKey, name)
  }

  // marker is the name and text of the file that declares the layout.
  marker () {
    return this.format === 'casl'
      ? ['CASL.json', JSON.stringify({ casl: 1, shard: this.shard, extension: this.extension }) + '\n']
      : ['SHARDING', `${shardingPrefix}${this.shard}\n`]
  }
}

const shardingPrefix = '/repo/flatfs/shard/v1/'
const badMarker = why => fail('bad-marker', why)

export function readSharding (content) {
  const text = content.toString().trim()
  if (!text.startsWith(shardingPrefix)) badMarker(`SHARDING does not start with ${shardingPrefix}`)
  const shard = parseShard(text.slice(shardingPrefix.length), 'bad-marker').join('/')
  return { format: 'flatfs', shard, extension: '.data' }
}

export function readMarker (content) {
  if (content.length > 4096) badMarker('CASL.json is too large')
  let marker
  try {
    marker = JSON.parse(new TextDecoder().decode(content))
  } catch (error) {
    badMarker(error.message)
  }
  const { casl, shard, extension = '', ...others } = marker ?? {}
  if (casl !== 1 || Object.keys(others).length > 0) badMarker('not a version 1 marker')
  if (typeof extension !== 'string' || extension.length > 16 || !/^(\.[\w-]+)*$/.test(extension)) badMarker('bad extension')
  return { format: 'casl', shard: parseShard(shard, 'bad-marker').join('/'), extension }
}
