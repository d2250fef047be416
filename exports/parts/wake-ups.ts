export { scheduleTools } from '../../activities/schedules/schedule-tools.js';
export { subscriptionTools } from '../../activities/subscriptions/subscription-tools.js';
export type { DeliveryView } from '../../shared/deliveries/delivery.js';
export type { ScheduleView } from '../../shared/schedules/schedule.js';
export { defineEventSource, type WebhookVerifier } from '../../shared/subscriptions/event-source.js';
export { hmacWebhook, standardWebhook } from '../../shared/subscriptions/signatures.js';
export type { AcceptedEvent, SubscriptionView } from '../../shared/subscriptions/subscription.js';
