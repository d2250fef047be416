// Stands in for a payment provider: a file with a line for each refund. It pays whatever it is asked to, twice
// if it is asked twice, and it answers some time after the money has moved.
import { appendFile, mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const FOLDER = process.env.PERDURE_DATA_DIR ?? '.perdure';
const FILE = join(FOLDER, 'payments.jsonl');
const ANSWERS_AFTER_MS = 5000;

export interface Payment {
  orderId: string;
  cents: number;
  /** The caller's own name for this payment. */
  reference: string;
}

export async function pay(payment: Payment): Promise<Payment> {
  await mkdir(FOLDER, { recursive: true });
  await appendFile(FILE, `${JSON.stringify(payment)}\n`);
  await sleep(ANSWERS_AFTER_MS);
  return payment;
}

export async function findPayment(reference: string): Promise<Payment | undefined> {
  const text = await readFile(FILE, { encoding: 'utf8', flag: 'a+' });
  const payments = text.split('\n').flatMap((line) => (line ? [JSON.parse(line) as Payment] : []));
  return payments.find((payment) => payment.reference === reference);
}
