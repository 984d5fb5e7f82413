/** Tells whether a client has company, since a lane pays only when several share it. */
export class Crowd {
  /** The connection that sent last. */
  lastSender = 0;
  private turn = -1;
  private readers = 0;

  /** A client has reads waiting for the end of this turn. */
  join(turn: number): void {
    if (turn !== this.turn) this.readers = 0;
    this.turn = turn;
    this.readers++;
  }

  get hasSeveral(): boolean {
    return this.readers > 1;
  }
}
