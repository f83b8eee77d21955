// CIDs, as in "Reading a CID" and "Canonical CID strings" of spec/CASL.md.
// A CID here is { codec: bigint, multihash: Buffer }.

export function fail (errorClass, message) {
  throw Object.assign(new Error(message), { errorClass })
}

const invalid = why => fail('invalid-cid', why)

const figures = '0123456789'
const lower = 'abcdefghijklmnopqrstuvwxyz'
const upper = lower.toUpperCase()
const base32 = lower + '234567'
const base32hex = figures + lower.slice(0, 22)
const base58 = digits => digits.replace(/[0OIl]/g, '')

const fromBits = digits => text => {
  const width = Math.log2(digits.length)
  const bytes = []
  let held = 0
  let count = 0
  for (const digit of text) {
    held = held << width | valueOf(digit, digits)
    if ((count += width) >= 8) {
      bytes.push(held >> (count -= 8))
      held &= (1 << count) - 1
    }
  }
  if (count >= width || held !== 0) invalid('bits are left over')
  return Buffer.from(bytes)
}

const fromNumber = digits => text => {
  let number = 0n
  for (const digit of text) number = number * BigInt(digits.length) + BigInt(valueOf(digit, digits))
  const bytes = []
  for (; number > 0n; number >>= 8n) bytes.push(Number(number & 255n))
  for (let i = 0; text[i] === digits[0]; i++) bytes.push(0)
  return Buffer.from(bytes.reverse())
}

const padded = (decode, group) => text => {
  const digits = text.replace(/=+$/, '')
  return text.length === Math.ceil(digits.length / group) * group ? decode(digits) : invalid('the padding is wrong')
}

function valueOf (digit, digits) {
  const value = digits.indexOf(digit)
  return value >= 0 ? value : invalid(`${JSON.stringify(digit)} is not a digit`)
}

const bases = {
  0: fromBits('01'),
  f: fromBits(figures + 'abcdef'),
  F: fromBits(figures + 'ABCDEF'),
  b: fromBits(base32),
  B: fromBits(base32.toUpperCase()),
  v: fromBits(base32hex),
  V: fromBits(base32hex.toUpperCase()),
  m: fromBits(upper + lower + figures + '+/'),
  u: fromBits(upper + lower + figures + '-_'),
  k: fromNumber(figures + lower),
  K: fromNumber(figures + upper),
  z: fromNumber(base58(figures + upper + lower)),
  Z: fromNumber(base58(figures + lower + upper))
}
for (const [prefix, plain] of Object.entries({ c: 'b', C: 'B', t: 'v', T: 'V', M: 'm', U: 'u' })) {
  bases[prefix] = padded(bases[plain], 'MU'.includes(prefix) ? 4 : 8)
}

export function toBase32 (bytes) {
  const bits = [...bytes].map(byte => byte.toString(2).padStart(8, '0')).join('')
  return bits.replace(/.{1,5}/g, group => base32[parseInt(group.padEnd(5, '0'), 2)])
}

// readVarint returns the number and the bytes after it.
function readVarint (bytes) {
  let number = 0n
  for (const [i, byte] of bytes.subarray(0, 9).entries()) {
    number |= BigInt(byte & 127) << BigInt(7 * i)
    if (byte === 0 && i > 0) invalid('a varint is padded')
    if (byte < 128) return [number, bytes.subarray(i + 1)]
  }
  invalid('a varint has no end')
}

const toVarint = number => number < 128n ? [Number(number)] : [Number(number & 127n) | 128, ...toVarint(number >> 7n)]

function checkMultihash (multihash) {
  const [length, digest] = readVarint(readVarint(multihash)[1])
  return length === BigInt(digest.length) ? multihash : invalid('the digest has the wrong length')
}

function readV0 (bytes) {
  if (bytes.length === 34 && bytes[0] === 0x12 && bytes[1] === 0x20) return { codec: 0x70n, multihash: bytes }
}

function readV1 (bytes) {
  if (bytes[0] !== 1) invalid('the version is not 1')
  const [codec, multihash] = readVarint(bytes.subarray(1))
  return { codec, multihash: checkMultihash(multihash) }
}

export const cidFromBytes = bytes => readV0(bytes) ?? readV1(bytes)

export function cidFromText (text) {
  if (text.length === 46 && text.startsWith('Qm')) return readV0(bases.z(text)) ?? invalid('not a CIDv0')
  const decode = bases[text[0]] ?? invalid('unknown multibase prefix')
  return readV1(decode(text.slice(1)))
}

export const canonical = ({ codec, multihash }) => 'b' + toBase32([1, ...toVarint(codec), ...multihash])

// FlatFS keeps no codec, so a key gives a raw CID.
export const cidFromKey = key => ({ codec: 0x55n, multihash: checkMultihash(bases.B(key)) })

// attempt returns undefined where read finds no CID.
export function attempt (read, text) {
  try {
    return read(text)
  } catch (error) {
    if (error.errorClass !== 'invalid-cid') throw error
  }
}
