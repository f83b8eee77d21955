// Reading, writing, listing and detecting a store in a folder. It shows the
// layout, and neither checks hashes nor flushes.
import { randomUUID } from 'node:crypto'
import fs from 'node:fs'
import { dirname, join } from 'node:path'
import { attempt, cidFromKey, cidFromText, fail } from './cid.mjs'
import { cidFromCanonical, readMarker, readSharding, shardRules } from './layout.mjs'

const commonCodecs = [0x55n, 0x70n, 0x71n, 0x129n]

function readIfPresent (...path) {
  try {
    return fs.readFileSync(join(...path))
  } catch (error) {
    if (error.code !== 'ENOENT') throw error
  }
}

// files yields [folder, file] for the root, whose folder is '', and one level down.
function * files (root, folder = '') {
  for (const name of fs.readdirSync(join(root, folder))) {
    if (name.startsWith('.') || name === 'lost+found') continue
    const entry = fs.statSync(join(root, folder, name), { throwIfNoEntry: false })
    if (entry?.isFile()) yield [folder, name]
    else if (entry?.isDirectory() && folder === '') yield * files(root, name)
  }
}

export class Store {
  constructor (root, layout) {
    Object.assign(this, { root, layout })
  }

  create () {
    this.#publish(...this.layout.marker())
  }

  put (cid, data) {
    while (this.layout.format === 'casl') {
      const recorded = this.#recordedCodecs()
      if ([...commonCodecs, ...recorded].includes(cid.codec)) break
      this.#publish(`.codecs/${recorded.length + 1}`, `0x${cid.codec.toString(16)}\n`)
    }
    this.#publish(this.layout.path(cid), data)
  }

  get (cid) {
    for (const codec of [cid.codec, ...this.#knownCodecs()]) {
      try {
        const data = readIfPresent(this.root, this.layout.path({ ...cid, codec }))
        if (data) return data
      } catch (error) {
        if (error.errorClass !== 'name-too-long') throw error
      }
    }
  }

  list () {
    return [...files(this.root)].map(([folder, file]) => this.layout.cid(folder, file)).filter(Boolean)
  }

  #knownCodecs () {
    if (this.layout.format !== 'casl') return []
    const seen = fs.existsSync(join(this.root, 'CASL.json')) ? [] : this.list().map(cid => cid.codec)
    return new Set([...commonCodecs, ...this.#recordedCodecs(), ...seen])
  }

  #recordedCodecs () {
    const codecs = []
    for (let text; (text = readIfPresent(this.root, '.codecs', `${codecs.length + 1}`));) {
      codecs.push(BigInt(text.toString().trim()))
    }
    return codecs
  }

  // publish makes a whole file appear, unless there is one of that name.
  #publish (path, data) {
    const temp = join(this.root, '.temp', randomUUID())
    const target = join(this.root, path)
    for (const file of [temp, target]) fs.mkdirSync(dirname(file), { recursive: true })
    fs.writeFileSync(temp, data)
    try {
      fs.linkSync(temp, target)
    } catch (error) {
      if (error.code !== 'EEXIST') throw error
    } finally {
      fs.unlinkSync(temp)
    }
  }
}

export function detect (root) {
  if (fs.existsSync(join(root, 'CONVERTING'))) fail('converting', 'the layout is being changed')
  const sharding = readIfPresent(root, 'SHARDING')
  const marker = readIfPresent(root, 'CASL.json')
  if (sharding && marker) fail('mixed-layouts', 'there are two markers')
  if (sharding) return readSharding(sharding)
  if (marker) return readMarker(marker)

  const all = [...files(root)].map(classify).filter(file => file?.format)
  if (all.length === 0) fail('no-layout', 'no file looks like a block')
  if (all.every(file => file.format === 'flat')) return { format: 'flat' }
  const { format, extension, length } = all[0]
  const alike = all.every(file => file.format === format && file.extension === extension && file.length === length)
  const rule = alike && Object.keys(shardRules).find(rule => all.every(file => file.rules.includes(rule)))
  return rule ? { format, shard: `${rule}/${length}`, extension } : fail('mixed-layouts', 'no one layout fits all names')
}

function classify ([folder, file]) {
  const [stem] = file.split('.')
  if (folder === '') return attempt(cidFromText, stem) && { format: 'flat' }
  const extension = file.slice(stem.length)
  const rules = Object.keys(shardRules).filter(rule => shardRules[rule](stem, folder.length) === folder)
  if (rules.length > 0) return { format: formatOf(stem, extension), extension, length: folder.length, rules }
}

function formatOf (stem, extension) {
  if (cidFromCanonical(stem)) return 'casl'
  if (stem.startsWith('B') && attempt(cidFromKey, stem.slice(1))) return 'helia'
  if (/^[A-Z0-9+_=-]+$/.test(stem) && extension === '.data') return 'flatfs'
}
