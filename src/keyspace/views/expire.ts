import { paragraph, spaced } from '../../terminal/paragraph.js';
import type { Screen } from '../../terminal/screen.js';
import { countOf, formatBytes, formatCount } from '../../text/numbers.js';
import { formatSpan } from '../../text/time.js';
import type { ExpireResult } from '../expire.js';
import { renderCoverage } from './coverage.js';

function lifetimeOf({ ttlMs, jitterMs }: ExpireResult): string {
  return `a TTL of ${formatSpan(ttlMs)}${jitterMs > 0 ? ` plus up to ${formatSpan(jitterMs)} of jitter` : ''}`;
}

function headline(result: ExpireResult): string {
  if (result.applied) return `Gave ${countOf(result.changed, 'key')} ${lifetimeOf(result)}.`;
  const memory = result.bytes ? `, holding ${formatBytes(result.bytes)},` : '';
  return `${countOf(result.withoutTtl, 'key')}${memory} would get ${lifetimeOf(result)}.`;
}

function nextStep({ applied, complete, failed, withoutTtl }: ExpireResult): string[] {
  if (!applied) return [`Nothing was changed.${withoutTtl > 0 ? ' Add --apply to set the TTLs.' : ''}`];
  return [
    ...(failed > 0 ? [`${countOf(failed, 'key')} failed: refused, or not confirmed.`] : []),
    ...(complete ? [] : ['It did not finish. It is safe to run again: keys that have a TTL are left alone.']),
  ];
}

export function renderExpire(result: ExpireResult, screen: Screen): string[] {
  const { scanned, matched, match, samples, withoutTtl } = result;
  const unlisted = withoutTtl - samples.length;
  return spaced([
    [
      ...paragraph(headline(result), screen, 0, 'bold'),
      ...paragraph(`Of ${countOf(scanned, 'key')} scanned, ${formatCount(matched)} matched ${match}`, screen),
    ],
    [...samples, ...(samples.length > 0 && unlisted > 0 ? [`and ${formatCount(unlisted)} more`] : [])].map(
      (name) => `  ${name}`,
    ),
    renderCoverage(result, result.notes, screen),
    nextStep(result).flatMap((text) => paragraph(text, screen)),
  ]);
}
