FROM meta.with_bodies('derived.context_messages')
