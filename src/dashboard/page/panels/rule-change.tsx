import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { formatDuration } from '../../../config/units.js';
import { callApi, describeFailure, needsToken } from '../data/api.js';
import { TokenForm } from './token-form.js';

interface RuleChanges {
  add(match: string, maxStaleMs: number): void;
  remove(match: string): void;
  /** Why the last change failed. If it lacked the token, a form that asks for it and then tries again. */
  obstacle: JSX.Element | undefined;
}

export function useRuleChanges(onChanged: () => void): RuleChanges {
  const [obstacle, setObstacle] = useState<JSX.Element>();
  const send = async (method: 'POST' | 'DELETE', rule: Record<string, string>): Promise<void> => {
    setObstacle(undefined);
    try {
      await callApi(method, 'rules', rule);
      onChanged();
    } catch (error) {
      setObstacle(
        needsToken(error as Error) ? (
          <div class="obstacle">
            <h3>Changing a rule needs the admin token</h3>
            <TokenForm action="Continue" onStored={() => send(method, rule)} />
          </div>
        ) : (
          <p class="obstacle problem" role="alert">
            {describeFailure(error as Error)}
          </p>
        ),
      );
    }
  };
  return {
    add: (match, maxStaleMs) => send('POST', { match, maxStale: formatDuration(maxStaleMs) }),
    remove: (match) => send('DELETE', { match }),
    obstacle,
  };
}

export function describeFreshness(maxStaleMs: number): string {
  return maxStaleMs === 0 ? 'always fresh' : `up to ${formatDuration(maxStaleMs)} old`;
}
