FROM meta.with_bodies('derived.turn_messages')
