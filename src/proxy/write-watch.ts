import type { HotKeys } from '../cache/hot-keys.js';
import { type WriteLedger, WriteScope, writeScopeOf } from '../cache/write-ledger.js';
import { Role } from '../commands/command.js';
import { ReplyKind } from '../traffic/op.js';
import type { Request } from './request.js';

/** Tells the cache when one client's writes start and end. A write with no paired reply may end at any time. */
export class WriteWatch {
  private holdsLedger = false;
  private holdsSuspension = false;

  constructor(
    private readonly ledger: WriteLedger,
    private readonly hotKeys: HotKeys,
  ) {}

  begin(request: Request): void {
    request.writeScope = writeScopeOf(request);
    if (request.writeScope !== WriteScope.None) this.ledger.begin(request, request.writeScope);
    if (request.command.role === Role.SilentChange) this.hotKeys.suspend();
  }

  end(request: Request): void {
    const isUnpaired = request.replyKind === ReplyKind.Unknown;
    if (request.writeScope !== WriteScope.None) {
      if (isUnpaired) this.assumeAnyWrite();
      this.ledger.end(request, request.writeScope);
      if (this.hotKeys.active && request.replyKind !== ReplyKind.Error) this.hotKeys.invalidateKeysOf(request);
    }
    if (request.command.role !== Role.SilentChange) return;
    if (isUnpaired && !this.holdsSuspension) this.holdsSuspension = true;
    else this.hotKeys.resume();
  }

  /** Until `settle`, this client may write any key at any moment. */
  assumeAnyWrite(): void {
    if (!this.holdsLedger) this.ledger.beginAnyKey();
    this.holdsLedger = true;
  }

  /** Redis is known to be done with everything that the client has sent. */
  settle(): void {
    if (this.holdsLedger) this.ledger.endAnyKey();
    if (this.holdsSuspension) this.hotKeys.resume();
    this.holdsLedger = false;
    this.holdsSuspension = false;
  }
}
