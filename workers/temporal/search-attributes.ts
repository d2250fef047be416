import { isGrpcServiceError, type Client, type Connection } from '@temporalio/client';
import { defineSearchAttributeKey, type SearchAttributePair } from '@temporalio/common';
import type { Logger } from '../../shared/logger.js';
import { SEARCH_ATTRIBUTES as NAMES } from '../../shared/runs/run-labels.js';

const KEYWORD = 2;
/** gRPC's UNAVAILABLE and DEADLINE_EXCEEDED: the server has not answered yet. */
const NO_ANSWER = [14, 4];

export const searchAttributesOf = (values: Record<keyof typeof NAMES, string>): SearchAttributePair[] =>
  Object.entries(NAMES).map(([field, name]) => ({
    key: defineSearchAttributeKey(name, 'KEYWORD'),
    value: values[field as keyof typeof NAMES],
  }));

/** Registers the attributes that are missing. A namespace may not allow that, and Runs then go without. */
export async function registerSearchAttributes(
  { connection, options }: Client,
  logger: Logger,
): Promise<void> {
  const { namespace } = options;
  const { operatorService } = connection as Connection;
  try {
    const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
    const missing = Object.values(NAMES).filter((name) => !(name in customAttributes));
    const searchAttributes = Object.fromEntries(missing.map((name) => [name, KEYWORD]));
    if (missing.length > 0) await operatorService.addSearchAttributes({ namespace, searchAttributes });
  } catch (error) {
    if (isGrpcServiceError(error) && NO_ANSWER.includes(error.code)) throw error;
    logger.info(
      { names: Object.values(NAMES) },
      'Search attributes could not be registered; add them as keywords',
    );
  }
}

export const isSearchAttributeError = (error: unknown): boolean =>
  /search attribute/i.test(String((Object(error) as Error).cause));
