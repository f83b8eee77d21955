// The example adapter with one mistake, to show that the suite catches it:
// casl conformance -- node adapter.mjs MISTAKE
import { cidFromText } from '../js/cid.mjs'
import { Layout } from '../js/layout.mjs'
import { operations } from '../js/operations.mjs'
import { serve } from '../js/serve.mjs'

const renaming = change => class extends Layout {
  name (cid) { return change(super.name(cid), this.format, cid) }
}

const mistakes = {
  'last-two': {
    Layout: class extends Layout {
      folder (name) { return super.folder(this.shard.startsWith('next-to-last/') ? name + '_' : name) }
    }
  },
  padding: {
    Layout: renaming((name, format) => name + '='.repeat(-(name.length - (format === 'casl' ? 1 : 0)) & 7))
  },
  'wrong-case': {
    Layout: renaming((name, format) => format === 'casl' ? name.toUpperCase() : name.toLowerCase())
  },
  'cidv0-as-is': {
    parse: text => ({ ...cidFromText(text), text }),
    Layout: renaming((name, format, { text }) => format === 'casl' && text?.startsWith('Qm') ? text : name)
  }
}

const mistake = process.argv[2]
if (!Object.hasOwn(mistakes, mistake)) {
  console.error(`name a mistake: ${Object.keys(mistakes).join(', ')}`)
  process.exit(2)
}
await serve({
  ...operations(mistakes[mistake]),
  hello: () => ({ name: `wrong: ${mistake}`, profiles: ['flatfs', 'casl'] })
})
