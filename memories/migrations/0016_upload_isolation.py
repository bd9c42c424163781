from django.db import migrations

from orgtree.migrations._frozen import row_security_sql, same_tenant_sql, tenant_finder_sql

UPLOAD, FILE = "memory_plugin.upload", "memory_plugin.uploaded_file"
DUE = f"EXISTS (SELECT FROM {UPLOAD} WHERE tenant_id = t.id AND due_at <= now())"


class Migration(migrations.Migration):
    dependencies = [("memories", "0015_uploads")]

    operations = [
        migrations.RunSQL(
            [
                row_security_sql(UPLOAD),
                row_security_sql(FILE),
                same_tenant_sql(FILE, "upload_id", UPLOAD, "CASCADE"),
                tenant_finder_sql("tenants_with_due_uploads", DUE),
            ]
        )
    ]
