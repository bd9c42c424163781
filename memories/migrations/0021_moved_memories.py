from django.db import migrations

# Under row-level security no index can serve a test of a JSON field, so this one only keeps other memories unread.
INDEX = "CREATE INDEX memory_moved ON memory_plugin.memory (tenant_id) WHERE retraction->>'moved_to' IS NOT NULL"


class Migration(migrations.Migration):
    dependencies = [("memories", "0020_links_made_again")]

    operations = [migrations.RunSQL([INDEX], ["DROP INDEX memory_plugin.memory_moved"])]
