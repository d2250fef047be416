// These stand for a shop's own systems.

export async function bookCourier(orderId: string): Promise<string> {
  console.log(`Courier booked for ${orderId}`);
  return `PICKUP-${orderId}`;
}

export async function payBack(orderId: string): Promise<void> {
  console.log(`Paid back ${orderId}`);
}

export async function emailCustomer(text: string): Promise<void> {
  console.log(`Email: ${text}`);
}
