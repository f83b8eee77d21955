package layout

import "encoding/binary"

// A DASL CID is 36 bytes: version, codec, hash code, length 32 and the digest.
// That is 58 digits with 2 spare bits. Its multihash starts at bit 16, one bit
// into the fourth digit, and makes 55 digits with 3 spare bits.
const (
	daslLength    = 1 + 58
	daslKeyLength = 55
)

// daslDigits is the values of a CID's digits from the third on, eight to a word.
type daslDigits [7]uint64

// read says whether text is the canonical form of a DASL or BDASL CID, or of the
// dag-pb CID of the same shape.
func (d *daslDigits) read(text string) bool {
	if len(text) != daslLength {
		return false
	}
	switch text[:7] { // the first 30 of the 32 header bits
	case "bafkrei", "bafyrei", "bafkr4i", "bafyr4i", "bafybei":
	default:
		return false
	}
	var differences uint64
	for i := range d {
		word := binary.LittleEndian.Uint64([]byte(text[3+8*i : 11+8*i]))
		d[i] = valuesOf(word)
		differences |= word ^ digitsOf(d[i], 'a')
	}
	values := &lowerBase32.values
	return differences == 0 && values[text[7]]>>3 == 0 && values[text[daslLength-1]]&3 == 0
}

// key derives the FlatFS key. Each of its digits is the low four bits of one digit
// of the CID and the top bit of the next.
func (d *daslDigits) key(buf *[daslKeyLength + 1]byte) []byte {
	var following uint64
	for i := len(d) - 1; i >= 0; i-- {
		next := d[i]>>8 | following<<56
		binary.LittleEndian.PutUint64(buf[8*i:], digitsOf(d[i]&(15*eachByte)<<1|next>>4&eachByte, 'A'))
		following = d[i]
	}
	return buf[1:] // seven words are one digit too many
}

// The functions below work on eight digits at once, one in each byte of a word.
const eachByte = 0x0101010101010101

// valuesOf maps a-z and A-Z to 0-25 and 2-7 to 26-31, and any other byte to one of those.
func valuesOf(digits uint64) uint64 {
	letters := digits >> 6 & eachByte
	return (digits&(31*eachByte) + 8*eachByte + letters*(32-9)) & (31 * eachByte)
}

// digitsOf maps 0-25 to the letters from a, and 26-31 to 2-7.
func digitsOf(values uint64, a byte) uint64 {
	numerals := (values + (32-26)*eachByte) >> 5 & eachByte
	return values + uint64(a)*eachByte - numerals*uint64(a+26-'2')
}
