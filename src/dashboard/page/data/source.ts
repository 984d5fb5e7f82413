import type { KeyReport, KeyRow, Ranking, Report } from '../../../report/report.js';
import type { Snapshot } from '../../snapshot.js';
import type { View } from './view.js';

export type KeyName = Pick<KeyRow, 'key' | 'db'>;

/** Where the page's reports come from: a running proxy, or the file that the page was saved in. */
export interface Source {
  saved?: Snapshot;
  report(view: View, by: Ranking): Promise<Report>;
  key(name: KeyName, view: View): Promise<KeyReport>;
}
