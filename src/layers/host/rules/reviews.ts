import type { HostOptions } from '../config/options.ts';

/** A grant whose date for a review has passed. */
export interface OverdueReview {
  readonly tenant: string;
  /** The pattern in its allow-list. */
  readonly grant: string;
  readonly reviewBy: string;
}

/** The grants that were to be reviewed before the day of `now`, in UTC, the oldest first. */
export function overdueReviews({ tenants = {} }: HostOptions, now = new Date()): OverdueReview[] {
  const today = now.toISOString().slice(0, 10);
  const overdue = Object.entries(tenants).flatMap(([tenant, { allow, reviewBy: ofTenant }]) =>
    allow.flatMap((each) => {
      const { name: grant, reviewBy } = typeof each === 'string' ? { name: each, reviewBy: ofTenant } : each;
      return reviewBy !== undefined && reviewBy < today ? { tenant, grant, reviewBy } : [];
    }),
  );
  return overdue.sort((a, b) => a.reviewBy.localeCompare(b.reviewBy));
}
