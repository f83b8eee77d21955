// The example adapter: casl conformance -- node adapter.mjs
import { operations } from './operations.mjs'
import { serve } from './serve.mjs'

await serve(operations())
