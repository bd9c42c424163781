"""Two agents of one team share a fact. WRITER_TOKEN and READER_TOKEN are theirs."""

import os

from sgm_client import SGM

writer, reader = SGM(token=os.environ["WRITER_TOKEN"]), SGM(token=os.environ["READER_TOKEN"])

writer.commit("Release notes go out on Thursdays", scope="TEAM")
print(reader.recall("which day do we announce a new release?")[0].content)
