// The adapter's side of the protocol in docs/conformance.md.
import { createInterface } from 'node:readline'

// serve answers each request with operations[request.op]. An operation refuses
// by throwing an error that has an errorClass.
export async function serve (operations) {
  for await (const line of createInterface({ input: process.stdin })) {
    if (line.trim() === '') continue
    const request = JSON.parse(line)
    console.log(JSON.stringify({ id: request.id, ...await answer(operations, request) }))
  }
}

async function answer (operations, request) {
  if (!Object.hasOwn(operations, request.op)) {
    return { error: 'unsupported', message: `no ${request.op} operation` }
  }
  try {
    return await operations[request.op](request)
  } catch (error) {
    return { error: error.errorClass ?? 'failed', message: error.message }
  }
}
