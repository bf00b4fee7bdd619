steps_before + step_index AS out_step_index,
messages_before + message_position AS out_message_position
