fromUnixTimestamp64Micro($argument, 'UTC')
